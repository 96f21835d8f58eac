import { call } from "./api.js";
import { boxMarker } from "./marking.js";

const element = (id) => document.getElementById(id);
const form = element("report");
const fields = form.elements;
const marker = boxMarker(element("frame"), element("mark"), element("draw"));
// Decimal commas are allowed where a space or a semicolon parts the two numbers.
const COORDINATES = /^([-+]?\d+(?:[.,]\d+)?)°?(?:\s*[;,]?\s+|;)([-+]?\d+(?:[.,]\d+)?)°?$|^([-+]?\d+\.\d+),([-+]?\d+\.\d+)$/;

let file, draft;
let coordinatesOfPhoto = "";

function upload() {
  const body = new FormData();
  body.append("photo", file);
  return call("POST", "api/drafts", body);
}

async function describe(chosen) {
  file = chosen;
  form.hidden = element("retry").hidden = true;
  element("upload-problem").textContent = element("send-problem").textContent = "";
  element("progress").textContent = "Looking at your photo…";
  const { megabytes } = element("photo").dataset;
  const isTooLarge = file.size > megabytes * 1e6;
  const result = isTooLarge ? new Error(`larger than ${megabytes} MB`) : await upload().catch((error) => error);
  if (file !== chosen) return; // Another photo was chosen meanwhile.
  element("progress").textContent = "";
  if (result instanceof Error) {
    element("upload-problem").textContent = `We could not use this photo (${result.message}).`;
    element("retry").hidden = isTooLarge || result.status === 422;
  } else {
    draft = result.draft;
    show(result.graph, result.picture);
  }
}

function show(graph, picture) {
  element("picture").src = `data:image/svg+xml,${encodeURIComponent(picture)}`;
  element("picture").alt = `Your photo. ${graph.description}`;
  element("frame").style.setProperty("--aspect", graph.width / graph.height);
  element("sentence").textContent = graph.description;
  marker.clear();

  // A guess that is ticked already gets accepted unread, so an unsure one is left open.
  const isSure = graph.category !== null && !graph.needs_review;
  const relation = isSure && graph.relations.find((one) => graph.objects[one.subject].label === graph.category);
  element("unsure").hidden = isSure;
  for (const radio of fields.category) radio.checked = isSure && radio.value === graph.category;
  fields.predicate.value = relation ? relation.predicate : "on";
  fields.object.value = relation ? graph.objects[relation.object].label : "";

  if (fields.coordinates.value === coordinatesOfPhoto) {
    coordinatesOfPhoto = graph.location ? `${graph.location.lat}, ${graph.location.lon}` : "";
    fields.coordinates.value = coordinatesOfPhoto;
    element("source").textContent = graph.location ? "Taken from the photo." : "Give either one.";
  }
  element("welcome").hidden = true;
  form.hidden = false;
  element("sentence").focus({ preventScroll: true });
}

function typedLocation() {
  const text = fields.coordinates.value.replaceAll("−", "-").trim();
  if (!text) return null;
  const numbers = COORDINATES.exec(text)?.slice(1).filter(Boolean) ?? [];
  const [lat, lon] = numbers.map((number) => Number(number.replace(",", ".")));
  if (Math.abs(lat) <= 90 && Math.abs(lon) <= 180) return { lat, lon };
  throw new Error("write the latitude and longitude like 43.6045, 1.4442");
}

async function submit() {
  const { category, predicate, object, address, note } = Object.fromEntries(new FormData(form));
  const relation = object === "none" ? null : { predicate, object };
  const answer = { category, relation, address, note, box: marker.box(), location: typedLocation() };
  const send = () => call("POST", `api/drafts/${draft}/submit`, answer);
  try {
    return await send();
  } catch (error) {
    if (error.status !== 404) throw error;
    ({ draft } = await upload()); // The draft had expired.
    return send();
  }
}

for (const input of document.querySelectorAll("input[type=file]")) {
  input.addEventListener("change", () => input.files[0] && describe(input.files[0]));
}
element("retry").addEventListener("click", () => describe(file));

element("locate").hidden = !isSecureContext;
element("locate").addEventListener("click", () => {
  element("source").textContent = "Finding you…";
  navigator.geolocation.getCurrentPosition(
    ({ coords }) => {
      fields.coordinates.value = `${coords.latitude.toFixed(6)}, ${coords.longitude.toFixed(6)}`;
      element("source").textContent = `Your position, to about ${Math.round(coords.accuracy)} m.`;
    },
    () => (element("source").textContent = "Your position is not available: type an address."),
    { enableHighAccuracy: true, timeout: 20000 },
  );
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  element("send").disabled = element("start").inert = true;
  try {
    element("number").textContent = (await submit()).number;
    form.hidden = element("start").hidden = true;
    element("done").hidden = false;
    element("done").focus();
  } catch (error) {
    element("send-problem").textContent = `${error.status === 409 ? "Not changed" : "No receipt yet"}: ${error.message}.`;
  }
  element("send").disabled = element("start").inert = false;
});
