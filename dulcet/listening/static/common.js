// What both pages need.

export const byId = (id) => document.getElementById(id);

// Children that are strings stay text.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Ask below this page's own link. A body makes it a POST.
export function request(path, body) {
  const post = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  return fetch(`${location.pathname}/${path}`, body ? post : {});
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
