import { h } from './dom.js';
import { live, timelineOf } from './live.js';
import { blocker, day, empty, hasEnded, heading, link, move, number, place, some, statePill, time, toneOf } from './parts.js';
import { timeline } from './timeline.js';

const newestFirst = () => [...live.operations.values()].sort((a, b) => b.order - a.order);
const keyOf = (op) => `${op.namespace}/${op.id}`;

/** Those that have not ended, oldest first, so that a parent stands before its children. */
export const activeOperations = () => newestFirst().filter((op) => !hasEnded(op)).reverse();

export function operationsView({ opened, matches, redraw }) {
  if (live.status.progress.state === 'loading') return empty('Reading the operations…');
  if (live.operations.size === 0 && !opened) return empty('No operations yet', 'Each appears here as it begins, whether the command line, kubectl or an event asked for it.');
  const wanted = (op) => matches(op.id, op.namespace, op.request, op.state, op.parent, op.blockers?.map((b) => [b.reason, b.rule]));
  const groups = [['Now', activeOperations().filter(wanted)], ['Ended', newestFirst().filter((op) => hasEnded(op) && wanted(op))]].filter(([, ops]) => ops.length);
  const current = opened || followed(groups[0]?.[1][0]);
  const { operation, error } = current ? timelineOf(current, redraw) : {};

  return h('div.split',
    h('nav.list', { 'aria-label': 'Operations' },
      groups.map(([title, ops]) => h('section', { key: title }, heading(title, number(ops.length)),
        h('div.card.rows', some(ops, 100, (op) => row(op, keyOf(op) === current))))),
      groups.length === 0 && h('p.faint', 'No operation matches.')),
    operation ? timeline(operation) : error && empty('This operation cannot be shown', error));
}

let lastFollowed;

/** With none opened, the first is shown. It stays when it ends, so that its ending can be read. */
function followed(first) {
  const last = live.operations.get(lastFollowed);
  if (!last || (first && hasEnded(last) && !hasEnded(first))) lastFollowed = first && keyOf(first);
  return lastFollowed;
}

function row(op, current) {
  return h('a.row', { key: keyOf(op), href: link('operations', op.namespace, op.id), 'data-item': '', 'aria-current': current && 'true' },
    h('div.line', h('strong.cut', op.request), h('span.end', statePill(op))),
    h('div.line.faint', h('span.cut', op.parent && '↳ ', place(op.namespace), ' · ', op.id), h('span.end', day(op.started), ', ', time(op.started))));
}

export function operationCard(op) {
  return h('a.card.stack.operation', { key: keyOf(op), href: link('operations', op.namespace, op.id) },
    h('div',
      h('div.line', h('strong.cut', op.request), h('span.end', statePill(op))),
      h('div.line.faint', h('span.cut', place(op.namespace), ' · ', op.id), h('span.end', 'since ', time(op.since)))),
    op.moves?.slice(-4).map(move),
    op.blockers ? blocker(op.blockers[0], toneOf(op.state)) : h('p', op.message));
}
