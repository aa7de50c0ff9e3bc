// What several views have in common.

import { h } from './dom.js';

export const link = (view, ...parts) => ['#', view, ...parts.map(encodeURIComponent)].join('/');
export const number = (n) => n.toLocaleString('en');
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

const collator = new Intl.Collator('en', { numeric: true });
export const compare = collator.compare;
export const sorted = (table) => [...table].sort(([a], [b]) => compare(a, b)).map(([, row]) => row);

// Times are shown as they were written, and never as an age: the clock was another machine's.
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const calendar = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });
export const day = (stamp) => calendar.format(new Date(stamp));
export const time = (stamp) => h('time', { datetime: stamp, title: stamp }, clock.format(new Date(stamp)));

const tones = new Map([['running', 'busy'], ['waiting', 'wary'], ['succeeded', 'good'], ['failed', 'bad'], ['rejected', 'bad']]);
export const toneOf = (state) => tones.get(state) ?? 'quiet';
export const hasEnded = (op) => op.state !== 'running' && op.state !== 'waiting';
export const statePill = (op) => h('span.pill', { class: toneOf(op.state) }, op.state);
export const operationLink = (namespace, id) => h('a.id', { href: link('operations', namespace, id) }, id);
export const place = (namespace) => (namespace === '_' ? 'cluster' : namespace);

export const empty = (headline, ...text) => h('div.empty', h('h2', headline), text.length > 0 && h('p', text));
export const heading = (title, note) => h('h2.heading', title, note !== undefined && h('span', note));
export const facts = (...pairs) => h('dl.facts', pairs.filter((pair) => pair?.[1]).map(([term, value]) => [h('dt', term), h('dd', value)]));

/** Draws the first of some rows, and says how many are left out. */
export const some = (rows, most, draw) => [
  rows.slice(0, most).map(draw),
  rows.length > most && h('p.more', { key: ' more' }, `and ${number(rows.length - most)} more: filter to find one`),
];

/** A bar of parts, each [class, amount], out of a whole. */
export const bar = (whole, ...parts) => h('div.bar', { 'aria-hidden': 'true' },
  parts.map(([tone, amount]) => h('i', { class: tone, style: `width:${(100 * amount) / Math.max(whole, 1)}%` })));

export function move({ member, done, total, unit }) {
  const finished = done >= total;
  return h('div.move', { key: member },
    h('span.id', member), h('span.faint', `${number(done)} of ${number(total)} ${unit}`),
    finished ? bar(1, ['good', 1]) : bar(total, ['busy', done]));
}

export const blocker = (b, tone) => h('div.blocker', { class: tone },
  h('div.labels', h('strong', b.reason), b.rule && h('span.rule', `rule ${b.rule}`)),
  h('p', b.message),
  b.remedy && h('p.remedy', h('b', 'Way out: '), b.remedy));

const memberTones = new Map([['Serving', 'good'], ['Draining', 'wary'], ['Filling', 'busy'], ['Down', 'bad'], ['Absent', 'bad']]);
export const memberTone = (m) => (m.state === 'Serving' && !m.available ? 'wary' : memberTones.get(m.state) ?? 'quiet');

export function memberState(m) {
  if (m.state !== 'Serving' || m.available) return m.state.toLowerCase();
  return m.warming ? 'warming' : 'unavailable';
}
