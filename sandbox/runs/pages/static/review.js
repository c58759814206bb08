"use strict";

function submit(path, body) {
  return show($("#output"), async () => {
    await api("POST", path, body);
    location.reload();
    return [];
  });
}

$("#decision")?.addEventListener("submit", (event) => event.preventDefault());
$("#decision")?.addEventListener("click", ({ target, currentTarget: form }) => {
  if (target.tagName !== "BUTTON") return;
  const { run, position, attempt } = form.dataset;
  const reason = form.elements.reason.value || null;
  const accepted = target.value === "accept";
  submit(`/v1/runs/${run}/reviews`, { position: +position, attempt: +attempt, accepted, reason });
});
$("#import").addEventListener("submit", (event) => {
  event.preventDefault();
  submit("/v1/reviews", new FormData(event.target));
});
