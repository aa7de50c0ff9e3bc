// The page's copy of what the command knows.

const emptyTables = () => Object.fromEntries(['nodes', 'dataClusters', 'budgets', 'warming', 'operations'].map((name) => [name, new Map()]));

export const live = { lost: false, status: null, ...emptyTables() };

/** Keeps `live` current. A hidden tab lets go of its connection, of which a browser has only six for each host. */
export function follow(changed) {
  let source;
  const apply = (message) => {
    const { status, tables } = JSON.parse(message.data);
    Object.assign(live, { status, lost: false }, message.type === 'all' && emptyTables());
    for (const [name, rows] of Object.entries(tables)) {
      for (const [key, row] of Object.entries(rows)) {
        if (row) live[name].set(key, row);
        else live[name].delete(key);
      }
    }
    changed();
  };
  const connect = () => {
    source?.close();
    if (document.hidden) return;
    source = new EventSource('api/live');
    source.addEventListener('all', apply);
    source.addEventListener('change', apply);
    source.addEventListener('error', () => {
      live.lost = true;
      changed();
      if (source.readyState === EventSource.CLOSED) setTimeout(connect, 1000); // It gives up on a proxy's error page.
    });
  };
  document.addEventListener('visibilitychange', connect);
  connect();
}

let opened = {};

/** Returns `{operation}`, `{error}` or, while it is first being read, neither. It is read again whenever its row changes. */
export function timelineOf(key, changed) {
  if (opened.key !== key) opened = { key };
  const mine = opened;
  const row = live.operations.get(key);
  const edition = `${row?.started} ${row?.events} ${live.lost} ${live.status.progress.state}`;
  if (mine.edition !== edition && !mine.reading) {
    Object.assign(mine, { edition, reading: true });
    read(key).then((result) => {
      Object.assign(mine, { error: undefined, reading: false }, result);
      changed();
    });
  }
  return mine;
}

async function read(key) {
  try {
    const response = await fetch(`api/operations/${key.split('/').map(encodeURIComponent).join('/')}`);
    return response.ok ? { operation: await response.json() } : { operation: undefined, error: await response.text() };
  } catch (error) {
    return { error: error.message };
  }
}
