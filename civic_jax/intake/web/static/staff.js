import { call } from "./api.js";

// By the name of a report's control. An action that is called off gives no promise.
const actions = {
  status: (url, status) => call("PATCH", url, { status }),
  category: (url, category) => call("PATCH", url, { category }),
  forward: (url) => call("POST", `${url}/forward`),
  found(url) {
    const id = prompt("What is its number in the city's system?");
    return id && call("POST", `${url}/settle`, { request_id: id });
  },
  missing: (url) =>
    confirm("If the city does have it, forwarding it again will file it twice. Have you looked?") &&
    call("POST", `${url}/settle`, { request_id: null }),
  erase: (url) => confirm("Delete this report and its photo for good?") && call("DELETE", url),
};

async function act({ target }) {
  const report = target.closest("article");
  report.inert = true;
  try {
    if (await actions[target.name](report.dataset.url, target.value)) return location.reload();
  } catch (error) {
    report.querySelector("[role=alert]").textContent = `Not done: ${error.message}.`;
    for (const option of target.options ?? []) option.selected = option.defaultSelected;
  }
  report.inert = false;
}

for (const control of document.querySelectorAll("article :is(select, button)")) {
  control.addEventListener(control.matches("select") ? "change" : "click", act);
}
