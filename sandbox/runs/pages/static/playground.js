"use strict";

const form = $("#playground");
const saved = JSON.parse(sessionStorage.getItem("playground") ?? "{}");
let templates = [];

function listDatabases(wanted) {
  // A SQLite database is copied into any other engine on first use.
  const usable = templates.filter(({ dialect }) => [form.elements.dialect.value, "sqlite"].includes(dialect));
  const names = [...new Set(usable.map((template) => template.db_id))].sort();
  form.elements.db_id.replaceChildren(...names.map((name) => new Option(name, name, false, name === wanted)));
}

const actions = {
  async execute(fields) {
    const answer = await api("POST", "/v1/execute", { ...fields, sql: fields.pred_sql });
    if (answer.error) return [callout("error", answer.error.message)];
    const time = answer.statements.reduce((sum, statement) => sum + statement.elapsed_ms, 0);
    const count = answer.columns.length ? answer.rows.length : (answer.statements.at(-1).row_count ?? 0);
    const summary = `${answer.truncated ? "The first " : ""}${count} rows, in ${time.toFixed(1)} ms`;
    return [element("p", "quiet", summary), rowsTable(answer.rows, "", answer.columns.map(({ name }) => name))];
  },
  async compare(fields) {
    const { status, message, diff } = await api("POST", "/v1/compare", fields);
    const sides = [["Only in the gold", "missing"], ["Only in your result", "extra"]]
      .filter(([, kind]) => diff?.[kind].length)
      .map(([title, kind]) => section(title, rowsTable(diff[kind], kind)));
    return [badge(status), callout(status, message), element("div", "pair", ...sides)];
  },
  async plan(fields) {
    return plansOf(await api("POST", "/v1/plan", { ...fields, sql: fields.pred_sql }));
  },
  async schema({ dialect, db_id }) {
    const { tables } = await api("GET", `/v1/templates/${dialect}/${encodeURIComponent(db_id)}/schema`);
    return tables.map((table) => {
      const names = table.columns.map(({ name, type }) => `${name} ${type.toLowerCase()}`);
      return section(`${table.name}: ${table.row_count} rows`, rowsTable(table.sample_rows, "", names));
    });
  },
};

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const fields = Object.fromEntries(new FormData(form));
  sessionStorage.setItem("playground", JSON.stringify(fields));
  show($("#output"), () => actions[event.submitter?.value ?? "execute"](fields));
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
form.elements.dialect.addEventListener("change", () => listDatabases(form.elements.db_id.value));

for (const [name, value] of Object.entries(saved)) form.elements[name].value = value;
$("#playground details").open = Boolean(saved.preprocess_sql);
api("GET", "/v1/templates").then((answer) => {
  templates = answer.templates;
  listDatabases(saved.db_id);
});
