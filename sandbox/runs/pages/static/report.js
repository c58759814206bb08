"use strict";

const PAGE = 100;
const FIELDS = ["position", "attempt", "id", "db", "group", "question", "status", "reason", "strict", "refuted"];
const DISAGREES = "strict disagrees";
const REFUTED = "refuted";
const run = $("#tasks").dataset.run;
const filters = $("#filters").elements;
const tasks = JSON.parse($("#outline").textContent).map((row) =>
  Object.fromEntries(FIELDS.map((name, index) => [name, row[index]])),
);
const disagrees = (task) => task.strict && (task.strict === "passed") !== (task.status === "passed");
let shown = PAGE;

function matches(task) {
  const search = filters.search.value.trim().toLowerCase();
  const status = filters.status.value;
  return (
    (status === DISAGREES ? disagrees(task) : !status || task.status === status || (status === REFUTED && task.refuted)) &&
    ["reason", "db", "group"].every((name) => [task[name], ""].includes(filters[name].value)) &&
    (task.id.toLowerCase() === search || task.question.toLowerCase().includes(search))
  );
}

function openDetail(event, task) {
  event.preventDefault();
  // The service rendered and escaped this when it wrote the file.
  $("#detail div").innerHTML = JSON.parse($(`#task-${task.position}-${task.attempt}`).textContent);
  $("#detail").showModal();
}

function rowOf(task) {
  const link = element("a", "", task.attempt ? `${task.id} (${task.attempt + 1})` : task.id);
  link.href = run ? `/runs/${run}/tasks/${task.position}?attempt=${task.attempt}` : "#";
  if (!run) link.addEventListener("click", (event) => openDetail(event, task));
  const why = [words(task.reason), task.refuted && REFUTED, disagrees(task) && `strict: ${words(task.strict)}`];
  return element(
    "tr",
    "",
    element("td", "", link),
    element("td", "text", task.question),
    element("td", "wide quiet", task.db),
    element("td", "", badge(task.status)),
    element("td", "wide quiet", why.filter(Boolean).join("; ")),
  );
}

function draw(count) {
  shown = count;
  const found = tasks.filter(matches);
  $("#rows").replaceChildren(...found.slice(0, shown).map(rowOf));
  $("#count").textContent = `${found.length.toLocaleString()} of ${tasks.length.toLocaleString()}`;
  $("#more").hidden = found.length <= shown;
}

for (const name of ["status", "reason", "db", "group"]) {
  const values = [...new Set(tasks.map((task) => task[name]))].filter(Boolean).sort();
  if (name === "status" && tasks.some(disagrees)) values.push(DISAGREES);
  if (name === "status" && tasks.some((task) => task.refuted)) values.push(REFUTED);
  filters[name].append(...values.map((value) => new Option(name === "db" ? value : words(value), value)));
  filters[name].parentElement.hidden = !values.length;
}
for (const link of document.querySelectorAll("[data-reason]")) {
  link.addEventListener("click", () => {
    $("#filters").reset();
    filters.reason.value = link.dataset.reason;
    draw(PAGE);
  });
}
$("#filters").addEventListener("input", () => draw(PAGE));
$("#filters").addEventListener("submit", (event) => event.preventDefault());
$("#more").addEventListener("click", () => draw(shown + 5 * PAGE));
addEventListener("pageshow", () => draw(PAGE));
draw(PAGE);
