"use strict";

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  const output = form.querySelector("pre");
  const body = form.elements.body?.value;
  const response = await fetch(form.elements.path.value, { method: form.dataset.method, body });
  const isJson = /(\/|\+)json/.test(response.headers.get("content-type") ?? "") && response.status !== 204;
  const text = isJson ? JSON.stringify(await response.json(), null, 2) : await response.text();
  output.textContent = `${response.status}\n${text}`;
  output.hidden = false;
});
