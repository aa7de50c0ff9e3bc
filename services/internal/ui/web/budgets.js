import { h } from './dom.js';
import { live } from './live.js';
import { bar, empty, facts, heading, link, number, operationLink, some, sorted } from './parts.js';

const mostCells = 40;

export function budgetsView({ matches }) {
  const budgets = sorted(live.budgets).filter((b) => matches(b.namespace, b.name, b.warming, b.permits?.map((permit) => permit.pod)));
  const warming = sorted(live.warming).filter((pod) => matches(pod.namespace, pod.name, pod.node));
  return h('div.beside',
    h('section', heading('Budgets', number(budgets.length)),
      budgets.length ? h('div.budgets', some(budgets, 120, budget)) : empty(live.budgets.size ? 'No budget matches the filter' : 'No AvailabilityBudgets'),
      h('p.legend', h('span', h('i.good'), 'available'), h('span', h('i.wary'), 'warming'), h('span', h('i.busy'), 'has leave to go'), h('span', h('i.other'), 'not ready'),
        h('span', 'A DataCluster with no budget may lose one member at a time.'))),
    h('aside', { id: 'warming' }, heading('Warming', number(warming.length)),
      warming.length ? h('div.card.rows', some(warming, 100, warmingPod)) : h('p.card.faint', 'No pod is waiting out its window.')));
}

function budget(b) {
  const { maxUnavailable, minAvailable, minReadySeconds, topologyKey } = b.spec;
  const [warming, permits] = [b.warming ?? [], b.permits ?? []];
  const parts = [['good', b.available], ['wary', warming.length], ['busy', permits.length]];
  const missing = Math.max(b.expected - b.available - warming.length - permits.length, 0);
  const [tone, verdict] = b.available < b.required ? ['bad', `${number(b.required - b.available)} short`] : b.allowed ? ['good', `${number(b.allowed)} may go`] : ['wary', 'none may go'];
  return h('div.card.stack.budget', { key: `${b.namespace}/${b.name}` },
    h('div.line', h('h3', b.name), h('span.faint', b.namespace), h('span.pill.end', { class: tone }, verdict)),
    h('p', h('b.large', number(b.available)), h('span.faint', ` of ${number(b.expected)} available, ${number(b.required)} needed`)),
    b.expected > mostCells ? bar(b.expected, ...parts) : h('div.segments', { 'aria-hidden': 'true' },
      [...parts, ['other', missing]].map(([kind, n]) => Array.from({ length: n }, () => h('i', { class: kind })))),
    facts(['Rule', maxUnavailable === undefined ? `at least ${minAvailable} available` : `at most ${maxUnavailable} unavailable`],
      ['Window', minReadySeconds > 0 && `${minReadySeconds} s`], ['One at a time', topologyKey], ['Disrupted in', b.domains?.join(', ')],
      ['Warming', warming.join(', ')],
      ['Permits', permits.length > 0 && permits.map((p) => h('div', p.pod, ', for ', p.operation ? operationLink(b.namespace, p.operation) : 'an eviction'))]),
    b.trouble && h('p.warning', b.trouble));
}

function warmingPod(pod) {
  return h('div.row', { key: `${pod.namespace}/${pod.name}` },
    h('div.line', h('strong.cut', pod.name), h('span.faint', pod.namespace), h('a.end', { href: link('map', pod.node) }, pod.node)),
    h('p.faint', pod.message));
}
