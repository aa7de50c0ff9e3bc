// A view's nodes or operations are one stop for Tab, and the arrows move among them.

const items = () => [...document.querySelectorAll('[data-item]')];

export function settleTabStops() {
  const all = items();
  const stop = all.find((item) => item === document.activeElement) ?? all.find((item) => item.ariaCurrent) ?? all[0];
  for (const item of all) {
    const index = item === stop ? '0' : '-1';
    if (item.getAttribute('tabindex') !== index) item.setAttribute('tabindex', index);
  }
}

/** The nearest item in a direction, preferring the same row or column. */
function toward(dx, dy) {
  return (all, from) => {
    const origin = from.getBoundingClientRect();
    let best, least = Infinity;
    for (const item of all) {
      const { x, y } = item.getBoundingClientRect();
      const ahead = (x - origin.x) * dx + (y - origin.y) * dy;
      const distance = ahead + 100 * Math.abs((x - origin.x) * dy + (y - origin.y) * dx);
      if (ahead > 1 && distance < least) [best, least] = [item, distance];
    }
    return best;
  };
}

const moves = {
  ArrowLeft: toward(-1, 0),
  ArrowRight: toward(1, 0),
  ArrowUp: toward(0, -1),
  ArrowDown: toward(0, 1),
  Home: (all) => all[0],
  End: (all) => all.at(-1),
  j: (all, from) => all[all.indexOf(from) + 1],
  k: (all, from) => all[all.indexOf(from) - 1],
};

const enter = () => document.querySelector('[data-item][tabindex="0"]')?.focus();

function actionFor({ key, target }, shortcuts) {
  if (document.querySelector(':popover-open')) return key === '?' && shortcuts[key];
  if (target.matches('input')) return { Escape: shortcuts.Escape, Enter: enter, ArrowDown: enter }[key];
  if (target.matches('[data-item]') && moves[key]) return () => moves[key](items(), target)?.focus();
  return key === 'j' || key === 'k' ? enter : shortcuts[key];
}

export function listenToKeys(shortcuts) {
  addEventListener('keydown', (event) => {
    const act = !event.ctrlKey && !event.metaKey && !event.altKey && actionFor(event, shortcuts);
    if (!act) return;
    event.preventDefault();
    act();
    settleTabStops();
  });
}
