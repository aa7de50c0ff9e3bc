import { h } from './dom.js';
import { live } from './live.js';
import { activeOperations, operationCard } from './operations.js';
import { bar, compare, count, empty, facts, hasEnded, heading, link, memberState, memberTone, number, operationLink, some, sorted } from './parts.js';

// Beyond these, nodes are drawn as tiles, and a node's servers as a bar.
const mostCards = 36;
const mostCells = 60;

const total = (servers) => servers.held + servers.ready + servers.other;
const sessions = (servers) => `${number(servers.held)} of ${count(total(servers), 'server')} in session`;

const nodesOf = (op) => (op.namespace === '_' && !op.dryRun ? op.nodes ?? op.target.split(',') : []);

export function mapView({ opened, matches }) {
  const active = activeOperations();
  const onNodes = new Map(active.flatMap((op) => nodesOf(op).map((name) => [name, op])));
  const nodes = sorted(live.nodes).map((node) => ({ members: [], fleets: [], ...node, operation: onNodes.get(node.name) }));
  const shown = nodes.filter((node) => matches(node.name, node.zone, flags(node).map(([, text]) => text),
    [...node.members, ...node.fleets].map((each) => [each.namespace, each.name]), node.members.map(memberState)));
  const draw = shown.length > mostCards ? tile : card;
  const zones = [...Map.groupBy(shown, (node) => node.zone)].sort(([a], [b]) => compare(a, b));

  return [
    figures(nodes, active),
    h('div.beside',
      h('div',
        shown.length === 0 ? empty(nodes.length ? 'No node matches the filter' : 'No nodes are known yet') : [
          h('div.zones', zones.map(([zone, inZone]) => h('section.zone', { key: zone },
            heading(zone || 'no zone', count(inZone.length, 'node')),
            h('div', { class: draw === tile ? 'tiles' : 'cards' }, inZone.map((node) => draw(node, node.name === opened)))))),
          legend(draw === tile),
        ],
        live.dataClusters.size > 0 && h('section', { key: 'data' }, heading('Data clusters'),
          h('div.stack', some(sorted(live.dataClusters).filter((d) => matches(d.namespace, d.name, d.members.map((m) => [m.name, m.node]))), 30, dataCluster)))),
      h('aside.stack',
        opened && nodePanel(opened, nodes.find((node) => node.name === opened)),
        h('section', { key: 'now' }, heading('Happening now'),
          h('div.stack', active.length ? some(active, 8, (op) => operationCard(op)) : h('p.card.faint', 'No operation is running.'))))),
  ];
}

function figures(nodes, active) {
  const figure = (label, value, note) => h('div.card.figure', h('dt', label), h('dd', h('b', value), h('span', note)));
  const tally = (all, ...kinds) => kinds.map(([text, test]) => [all.filter(test).length, text]).filter(([n]) => n).map(([n, text]) => `${number(n)}\u00a0${text}`).join(', ');
  const members = [...live.dataClusters.values()].flatMap((d) => d.members);
  const p = live.status.packing;
  return h('dl.figures',
    figure('Nodes', number(nodes.length), tally(nodes, ['ready', (n) => n.ready], ['not ready', (n) => !n.ready], ['cordoned', (n) => n.cordoned])),
    figure('Members', number(members.length), tally(members, ...[...new Set(members.map(memberState))].map((state) => [state, (m) => memberState(m) === state])) || 'no DataCluster'),
    figure('Game servers', number(total(p)), total(p) ? `${number(p.held)} in session, ${number(p.ready)} ready` : 'no Fleet has any'),
    figure('Packing', p.used ? `${Math.floor((100 * p.fewest) / p.used)}%` : '–',
      p.used ? `sessions on ${count(p.used, 'node')}, ${number(p.fewest)} would do` : 'no sessions'),
    figure('Operations', number(active.length), tally(active, ['running', (op) => op.state === 'running'], ['waiting', (op) => op.state === 'waiting']) || 'all quiet'));
}

function flags(node) {
  return [
    !node.ready && ['bad', 'not ready'],
    node.operation && ['busy', node.operation.request.split(' ')[0]],
    node.retired ? ['quiet', 'retired'] : node.cordoned && ['wary', 'cordoned'],
  ].filter(Boolean);
}

const pills = (node) => flags(node).map(([tone, text]) => h('span.pill', { class: tone }, text));
const anchor = (node, current) => ({ key: node.name, href: link('map', node.name), 'data-item': '', 'aria-current': current && 'true' });

function card(node, current) {
  return h('a.card.node', anchor(node, current),
    h('div.line', h('strong', node.name), pills(node), h('span.faint.end', count(node.pods, 'pod'))),
    node.members.length > 0 && h('div.members', node.members.map((m) =>
      h('div.member', { class: memberTone(m) }, h('span.id', m.name), h('span.end', memberState(m) === 'serving' ? m.holds || 'serving' : memberState(m))))),
    total(node.servers) > 0 && h('div.servers', cells(node.servers), h('span.faint', sessions(node.servers))));
}

function cells(servers) {
  const parts = ['held', 'ready', 'other'].map((kind) => [kind, servers[kind]]);
  if (live.status.packing.most > mostCells) return bar(live.status.packing.most, ...parts);
  return h('div.cells', { 'aria-hidden': 'true' }, parts.map(([kind, n]) => Array.from({ length: n }, () => h('i', { class: kind }))));
}

function tile(node, current) {
  const share = (n) => `${Math.ceil((100 * n) / Math.max(live.status.packing.most, 1))}%`;
  const { held, ready } = node.servers;
  const label = [node.name, ...flags(node).map(([, text]) => text), ...node.members.map((m) => `${m.name} ${memberState(m)}`), total(node.servers) && sessions(node.servers)];
  const worst = ['bad', 'wary', 'busy', 'quiet', 'good'].find((tone) => node.members.some((m) => memberTone(m) === tone));
  return h('a.tile', {
    ...anchor(node, current), class: flags(node)[0] && `flagged ${flags(node)[0][0]}`, title: label.filter(Boolean).join(', '),
    style: `--held-share:${share(held)};--servers-share:${share(held + ready)}`,
  }, worst && h('i', { class: worst }));
}

function legend(tiles) {
  const key = (mark, text) => h('span', h('i', { class: mark }), text);
  return h('p.legend', { key: 'legend' },
    key('held', 'server in session'), key('ready', 'ready'), !tiles && key('other', 'starting or ending'),
    tiles && [key('dot good', 'has a member'), key('flagged bad', 'not ready'), key('flagged wary', 'cordoned'), key('flagged quiet', 'retired'), key('flagged busy', 'in an operation')]);
}

function nodePanel(name, node) {
  const operations = [...live.operations.values()].filter((op) => hasEnded(op) && nodesOf(op).includes(name));
  return h('section', { key: 'node', id: 'node' }, heading('Node'), h('div.card.stack',
    h('div.line', h('h3', name), node && pills(node), h('a.end.close', { href: link('map'), 'aria-label': 'Close', title: 'Close (Esc)' }, '×')),
    !node ? h('p.faint', 'There is no such node.') : [
      facts(['Zone', node.zone], ['Pods', number(node.pods)],
        ['Operation', node.operation && operationLink('_', node.operation.id)],
        ['Earlier', operations.length > 0 && operations.sort((a, b) => b.order - a.order).slice(0, 3).map((op) => h('div', operationLink('_', op.id)))]),
      node.members.map((m) => h('div.part',
        h('div.line', h('span.id', `${m.namespace}/${m.name}`), h('span.pill.end', { class: memberTone(m) }, memberState(m))),
        facts(['Member of', m.dataCluster], ['Role', m.role], ['Holds', m.holds], ['Operation', m.operation && operationLink(m.namespace, m.operation)]))),
      node.fleets.map((f) => h('div.part.servers', h('div.line', h('span.id', `${f.namespace}/${f.name}`), h('span.faint.end', sessions(f))), cells(f))),
    ]));
}

function dataCluster(d) {
  return h('div.card.cluster', { key: `${d.namespace}/${d.name}` },
    h('div.line', h('strong', d.name), h('span.faint', d.namespace),
      h('span.end.faint', d.targeted === d.replicas ? count(d.replicas, 'member') : `${d.replicas} → ${count(d.targeted, 'member')}`)),
    h('div.members.across', some(d.members, 24, (m) => h(m.node ? 'a.member' : 'div.member', { class: memberTone(m), href: m.node && link('map', m.node) },
      h('span.id', m.name), h('span.end', memberState(m))))),
    d.trouble && h('p.faint', d.trouble));
}
