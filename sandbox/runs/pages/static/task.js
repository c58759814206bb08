"use strict";

const task = $("#task").dataset;
const sqlOf = (key) => [...document.querySelectorAll(`[data-sql=${key}]`)].map((pre) => pre.textContent);
const common = { dialect: task.dialect, db_id: task.db, now: task.now, preprocess_sql: sqlOf("preprocess") };

async function planOf(title, key) {
  return section(title, ...plansOf(await api("POST", "/v1/plan", { ...common, sql: sqlOf(key) })));
}

$("#explain").addEventListener("click", () =>
  show($("#output"), () => Promise.all([planOf("The gold's plan", "gold"), planOf("The prediction's plan", "pred")])),
);
$("#to-playground").addEventListener("click", () => {
  const texts = ["preprocess", "gold", "pred"].map((key) => [`${key}_sql`, sqlOf(key).join("\n[split]\n")]);
  sessionStorage.setItem("playground", JSON.stringify({ ...common, ...Object.fromEntries(texts) }));
  location.href = "/playground";
});
$("#reopen")?.addEventListener("click", () =>
  show($("#output"), async () => {
    await api("DELETE", `/v1/runs/${task.run}/reviews/${task.position}`);
    location.reload();
    return [];
  }),
);
