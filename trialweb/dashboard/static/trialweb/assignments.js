// Ticking a whole page of patients, and offering only the members who fit the seat.
const form = document.querySelector("form.assigning");

function showMembers() {
  const role = form.seat.value === "adjudicator" ? "adjudicator" : "reader";
  for (const label of form.querySelectorAll("[data-role]")) {
    label.hidden = label.control.disabled = label.dataset.role !== role;
  }
}

form?.addEventListener("change", ({ target }) => {
  if (target.name === "seat") showMembers();
  if (target.id === "tick-all") {
    for (const box of form.querySelectorAll("[name=patients]")) box.checked = target.checked;
  }
});
if (form) showMembers();
