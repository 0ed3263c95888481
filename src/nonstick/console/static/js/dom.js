// The only way that elements are made. Text goes in as text nodes, so it is never read as markup.

/** `h("button.primary", { onclick }, "Run")`. Children that are null or false are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((each) => each != null && each !== false));
  return element;
}

/** Once the page has next been drawn. */
export const afterPaint = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

export const byId = (id) => document.getElementById(id);

let lastId = 0;
export const uniqueId = () => `element-${++lastId}`;
