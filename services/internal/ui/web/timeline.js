// One operation in full. Verbs and steps are drawn by what they carry, so a new one needs nothing here.

import { h } from './dom.js';
import { live } from './live.js';
import { bar, blocker, count, day, facts, hasEnded, heading, link, move, number, operationLink, place, some, statePill, time, toneOf } from './parts.js';

export function timeline(op) {
  const acts = new Map(op.irreversible?.map((act) => [act.number, act]));
  const parent = op.parent && (live.operations.get(`${op.namespace}/${op.parent}`) ?? live.operations.get(`_/${op.parent}`));
  const children = new Map([...live.operations.values()]
    .filter((other) => other.parent === op.id && (op.namespace === '_' || other.namespace === op.namespace)).map((child) => [child.id, child]));
  const namespaceOf = (id) => children.get(id)?.namespace ?? op.record.find(({ step }) => step?.child === id).step.namespace ?? op.namespace;

  return h('article.card.timeline', { key: `${op.namespace}/${op.id}` },
    h('header.stack',
      h('div.line', h('h1', op.request), statePill(op), op.pastPointOfNoReturn && !hasEnded(op) && h('span.tag', 'past its point of no return')),
      facts(['Id', h('span.id', op.id)], ['In', place(op.namespace)], ['Asked', [day(op.started), ', ', time(op.started), op.source && ` by ${op.source}`]],
        ['Part of', parent ? operationLink(parent.namespace, parent.id) : op.parent]),
      op.blockers?.map((b) => blocker(b, op.dryRun ? 'wary' : toneOf(op.state)))),
    op.moves && h('section', { key: 'moves' }, heading('Data moved'), h('div.moves', op.moves.map(move))),
    op.childIds && childList(op.childIds, children, namespaceOf),
    h('section', { key: 'events' }, heading('Timeline'),
      h('ol.events', condense(op.record).map((event, i, all) =>
        entry(event, { act: acts.get(event.number), current: i === all.length - 1 && !hasEnded(op), dryRun: op.dryRun, namespaceOf })))));
}

/** Keeps the last of a run of reports on one move, and of one wait, which keeps the time at which it began. */
function condense(record) {
  const kept = [];
  let run = new Map();
  for (const event of record) {
    const topic = event.kind === 'waiting' ? `wait ${event.blocker?.reason}` : event.step?.moved && `${event.step.name} ${event.step.member}`;
    if (!topic || (event.kind === 'waiting') !== (kept.at(-1)?.kind === 'waiting')) run = new Map();
    if (run.has(topic) && (event.kind !== 'waiting' || run.get(topic) === kept.length - 1)) {
      const { time: began, number: first } = kept[run.get(topic)];
      kept[run.get(topic)] = { ...event, time: began, number: first };
    } else {
      run.set(topic, kept.push(event) - 1);
    }
  }
  return kept;
}

function entry(event, { act, current, dryRun, namespaceOf }) {
  const { step, plan, blocker: b } = event;
  const tone = current ? toneOf(event.kind === 'waiting' ? 'waiting' : 'running') : step?.evidence ? 'good' : toneOf(event.kind);
  const message = b && event.message.includes(b.message) ? b.message : event.message;
  return h('li', { key: event.number, class: [tone, act && 'irreversible', current && 'current'].filter(Boolean).join(' ') },
    time(event.time), h('i.mark'),
    h('div',
      h('div.line', h('span.step', words(step?.name ?? event.kind)),
        h('span.message', plan?.steps?.[0] === message ? count(plan.steps.length, 'step') : message, step?.child && [' ', h('a', { href: link('operations', namespaceOf(step.child), step.child) }, 'open')]),
        act && h('span.tag', 'irreversible')),
      current && step?.moved && h('div.below', bar(step.moved.total, ['busy', step.moved.done])),
      step?.evidence && h('ul.below.evidence', { 'aria-label': 'Evidence' }, step.evidence.map((text) => h('li', text))),
      act?.proof && !step.evidence && h('p.below.faint', 'on the evidence of ', time(act.proof.time)),
      plan?.steps && h('ol.below.plan', plan.steps.map((text) => h('li', text))),
      plan?.pods && h('details.below', h('summary', count(plan.pods.length, 'pod'), ', and what becomes of each'),
        facts(...plan.pods.map((pod) => [h('span.id', `${pod.namespace}/${pod.name}`), `${pod.message} (on ${pod.node})`]))),
      plan?.warnings?.map((text) => h('p.below.warning', h('b', 'Warning: '), text)),
      !dryRun && plan?.blockers?.map((each) => h('p.below.warning', h('b', 'In the way: '), each.message)),
      b && !current && h('p.below.faint', [message !== b.message && b.message, b.rule && `rule ${b.rule}`, b.remedy].filter(Boolean).join('; '))));
}

/** "PointOfNoReturn" becomes "Point of no return". */
const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

function childList(ids, children, namespaceOf) {
  const done = ids.filter((id) => children.get(id)?.state === 'succeeded');
  const needsEyes = (id) => Number(children.has(id) && children.get(id).state !== 'succeeded');
  return h('section', { key: 'children' }, heading('Operations that it started', `${number(done.length)} of ${number(ids.length)} succeeded`),
    h('div.rows.children', some(ids.toSorted((a, b) => needsEyes(b) - needsEyes(a)), 20, (id) => {
      const child = children.get(id);
      return h('a.row', { key: id, href: link('operations', namespaceOf(id), id) },
        h('div.line', h('strong', child?.request ?? id), h('span.faint.cut', child?.message), child && h('span.end', statePill(child))));
    })));
}
