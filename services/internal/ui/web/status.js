// Says how far the page can be believed.

import { h } from './dom.js';
import { live } from './live.js';
import { count, empty, link } from './parts.js';

export function pulse() {
  const { status, lost } = live;
  const states = status ? [status.facts.state, status.progress.state] : ['loading'];
  const [tone, text] = lost || states.includes('interrupted') || states[1] === 'denied' ? ['bad', 'Not live']
    : states.includes('stale') ? ['wary', 'Stale'] : states.includes('loading') ? ['quiet', 'Loading'] : ['good', 'Live'];
  return [
    status && h('span.scope', status.namespace === '*' ? 'all namespaces' : `namespace ${status.namespace}`),
    h('span.pill', { class: tone }, text),
  ];
}

export function notices() {
  const notice = (tone, headline, text) => h('p.notice', { class: tone }, h('strong', headline), ' ', text);
  if (live.lost) return notice('bad', 'The command does not answer.', 'This is what it last said. The page carries on when “handover ui” runs again.');
  if (!live.status) return [];
  const { facts, progress, narrowed, namespace, unreadable } = live.status;
  const broken = [progress, facts].find((reading) => reading.state === 'interrupted');
  return [
    broken && notice('bad', 'Not live:', `${broken.cause}. This is what was last known. Still trying.`),
    progress.state === 'denied' && notice('bad', 'Operations can no longer be read:', progress.cause),
    facts.state === 'stale' && notice('wary', 'No watcher has been heard from for 15 s.', 'The map and the budgets may be out of date: “handover doctor” shows why.'),
    narrowed && notice('busy', `Only namespace ${namespace} is shown.`, 'This NATS user may not read the others.'),
    unreadable > 0 && notice('wary', `${count(unreadable, 'event')} could not be read,`, 'so some operations may be out of date. If Handover was upgraded, upgrade this command too.'),
  ];
}

/** What stands in for a view of the facts, if there are none to show. */
export function factsMissing() {
  switch (live.status.facts.state) {
    case 'loading':
      return empty('Reading the facts…');
    case 'denied':
      return empty('This NATS user may not read the facts',
        'Nodes, pods and budgets come from one stream for the whole cluster, which takes an administrator’s user. ',
        h('a', { href: link('operations') }, 'Operations'), ' are shown all the same.');
    default:
      return null;
  }
}
