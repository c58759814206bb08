"use strict";
// Pages are built from elements and text nodes, so that users' text is never markup.

const $ = (selector) => document.querySelector(selector);
const words = (code) => code.replaceAll("_", " ");

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter((child) => child != null));
  return made;
}

const badge = (status) => element("span", `badge ${status}`, words(status));
const callout = (status, text) => element("div", `callout ${status}`, text);
const section = (title, ...children) => element("section", "", element("h3", "", title), ...children);

async function api(method, path, body) {
  const isJson = body && !(body instanceof FormData);
  const response = await fetch(path, { method, body: isJson ? JSON.stringify(body) : body });
  const answer = response.status === 204 ? null : await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

async function show(place, make) {
  place.hidden = false;
  place.replaceChildren(element("p", "quiet", "Working…"));
  try {
    place.replaceChildren(...(await make()));
  } catch (error) {
    place.replaceChildren(callout("error", error.message));
  }
}

function rowsTable(rows, kind = "", names = null) {
  const text = (cell) => (typeof cell === "string" ? cell : JSON.stringify(cell));
  const cell = (value) => element("td", "", value === null ? element("i", "", "NULL") : text(value));
  const head = names && element("tr", "", ...names.map((name) => element("th", "", name)));
  const body = rows.map((row) => element("tr", "", ...row.map(cell)));
  return element("div", "scroll", element("table", `cells ${kind}`, head, ...body));
}

function planTree(node) {
  const figures = ["cost", "rows"].filter((name) => node[name] != null);
  return element(
    "li",
    "",
    element("b", "", node.op),
    ` ${node.relation ?? ""}${node.index ? ` using ${node.index}` : ""} `,
    element("span", "quiet", figures.map((name) => `${name} ${node[name]}`).join(" ")),
    element("ul", "", ...node.children.map(planTree)),
  );
}

function plansOf(answer) {
  if (answer.error) return [callout("error", answer.error.message)];
  if (!answer.plans.length) return [element("p", "quiet", "It has no plan.")];
  return answer.plans.map((plan) => element("ul", "plan", planTree(plan.root)));
}
