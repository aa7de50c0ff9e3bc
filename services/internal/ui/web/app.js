import { budgetsView } from './budgets.js';
import { h, patch } from './dom.js';
import { listenToKeys, settleTabStops } from './keys.js';
import { follow, live } from './live.js';
import { mapView } from './map.js';
import { operationsView } from './operations.js';
import { empty, hasEnded, link } from './parts.js';
import { factsMissing, notices, pulse } from './status.js';

const views = [
  { name: 'map', title: 'Map', draw: mapView, needsFacts: true, count: () => 0 },
  { name: 'operations', title: 'Operations', draw: operationsView, count: () => [...live.operations.values()].filter((op) => !hasEnded(op)).length },
  { name: 'budgets', title: 'Budgets', draw: budgetsView, needsFacts: true, count: () => 0 },
];

const byId = (id) => document.getElementById(id);
const filter = byId('filter');

/** The address is #/VIEW or #/VIEW/WHAT-IS-OPEN. */
function route() {
  const [, name, ...rest] = location.hash.split('/');
  const first = live.status?.facts.state === 'denied' ? views[1] : views[0];
  return { view: views.find((view) => view.name === name) ?? first, opened: rest.map(decode).join('/') };
}

function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function render() {
  const { view, opened } = route();
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (...texts) => {
    const text = words.length ? texts.flat(Infinity).filter(Boolean).join(' ').toLowerCase() : '';
    return words.every((word) => text.includes(word));
  };
  const focused = document.activeElement;
  patch(byId('tabs'), views.map((each) => h('a', { href: link(each.name), 'aria-current': each === view && 'page' },
    each.title, each.count() > 0 && h('span.count', { title: 'not ended' }, each.count()))));
  patch(byId('pulse'), pulse());
  patch(byId('notices'), notices());
  patch(byId('view'), h('div', { key: view.name },
    !live.status ? empty('Connecting…') : (view.needsFacts && factsMissing()) || view.draw({ opened, matches, redraw })));
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  settleTabStops();
  document.title = `${view.title} · Handover`;
}

let drawing = false;

function redraw() {
  if (drawing) return;
  drawing = true;
  requestAnimationFrame(() => {
    drawing = false;
    render();
  });
}

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  localStorage.theme = root.dataset.theme = dark ? 'light' : 'dark';
}

function back() {
  if (filter.value || document.activeElement === filter) {
    filter.value = '';
    filter.blur();
    render();
  } else {
    location.hash = link(route().view.name);
  }
}

let shown = route().view;
addEventListener('hashchange', () => {
  if (shown !== route().view) filter.value = ''; // A node's name would hide every operation.
  shown = route().view;
  render();
});
filter.addEventListener('input', render);
byId('theme').addEventListener('click', switchTheme);
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
listenToKeys({
  ...Object.fromEntries(views.map((view, i) => [i + 1, () => { location.hash = link(view.name); }])),
  '/': () => filter.focus(),
  '?': () => byId('keys').togglePopover(),
  t: switchTheme,
  Escape: back,
});
follow(redraw);
render();
