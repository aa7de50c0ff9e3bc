// Views describe elements with h, and patch makes the page match. Strings only ever become text nodes and attribute values.

// Control characters, and the marks that would let a name reorder the text around it.
const steering = /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu;
const safe = (value) => String(value).replace(steering, '\ufffd');

/** h('a.chip.good', {href}, ...children). The attribute `key` lets an element keep its identity, and so the focus, as it moves. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const { key, ...attributes } = rest[0]?.constructor === Object && !rest[0].tag ? rest.shift() : {};
  attributes.class = [...classes, attributes.class].filter(Boolean).join(' ') || undefined;
  return { tag, key, attributes, children: rest };
}

const described = new WeakMap();

export function patch(parent, children) {
  const wanted = [children].flat(Infinity).filter((child) => child || child === 0);
  const spare = new Map([...parent.childNodes].map((node) => [described.get(node)?.id ?? node, node]));
  const nodes = wanted.map((child, place) => {
    const id = `${child.tag} ${child.key ?? `#${place}`}`;
    const node = spare.get(id) ?? (child.tag ? document.createElement(child.tag) : document.createTextNode(''));
    spare.delete(id);
    if (child.tag) {
      setAttributes(node, described.get(node)?.attributes ?? {}, child.attributes);
      patch(node, child.children);
    } else if (node.data !== safe(child)) {
      node.data = safe(child);
    }
    described.set(node, { id, attributes: child.attributes });
    return node;
  });
  spare.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function setAttributes(element, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (value === before[name]) continue;
    if (name === 'style') element.style.cssText = value ?? ''; // The page's policy forbids the attribute.
    else if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, safe(value));
  }
}
