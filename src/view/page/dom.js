// Building elements. Strings only ever become text nodes or attribute values, never markup.

const SVG_TAGS = new Set(["svg", "line", "path", "circle", "text"]);

/** `element("p.note", {title: "x", onclick: f}, "text", child)`; the attributes may be left out. */
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value, { passive: false });
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function number(value, digits = 4) {
  if (!Number.isFinite(value) || value === 0) return String(value);
  const isPlain = Math.abs(value) >= 1e-3 && Math.abs(value) < 1e6;
  if (!isPlain) return value.toExponential(digits - 1);
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(digits)));
}

const duration = (seconds) => (seconds < 1 ? `${number(seconds * 1000, 3)} ms` : `${number(seconds, 3)} s`);
