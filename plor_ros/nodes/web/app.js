// The page's state, and what each control does. Text from the robot is only ever set as text.

import { ClassList, ERASER, percent } from "./classes.js";
import { Link, request } from "./link.js";
import { Stage } from "./stage.js";

const $ = (id) => document.getElementById(id);

let robot = null; // teach_node's last word; null without a connection
let camera = null;
let frozen = false;
let awaited = null; // set just after freezing, when the status may not name the frame yet
let erasing = false;
let toastTimer;

const classes = new ClassList(() => setErasing(false));
const stage = new Stage({ share: () => $("size").value / 1000, press, finish });
const link = new Link(onState, onPicture);

function onState(state) {
  robot = state;
  const names = robot?.cameras.map(({ name }) => name);
  if (names && !names.includes(camera)) {
    $("cameras").replaceChildren(...(names.length > 1 ? names.map(cameraTab) : []));
    watch(names[0], false);
  }
  if (frozen && !awaited && robot?.trainer && !(camera in robot.trainer.held)) {
    watch(camera, false);
    toast("The trainer no longer holds that picture. Your strokes are kept.");
  }
  render();
}

function onPicture(picture) {
  if (picture.camera !== camera || picture.frozen !== frozen) return;
  awaited = null;
  stage.show(picture);
  render();
}

function cameraTab(name) {
  const tab = Object.assign(document.createElement("button"), { textContent: name, value: name });
  tab.onclick = () => watch(name, frozen && name in (robot?.trainer?.held ?? {}));
  return tab;
}

function watch(name, freeze) {
  if (name !== camera) stage.show(null);
  [camera, frozen, awaited] = [name, freeze, null];
  link.watch(camera, frozen);
  render();
}

async function toggleFreeze() {
  if (frozen) return watch(camera, false);
  if (await command("capture", false)) {
    watch(camera, true);
    awaited = setTimeout(() => (awaited = null), 2000);
  }
}

function press() {
  if (!frozen) return void $("freeze").click();
  if (!stage.picture.frozen) return;
  if (erasing) return { name: ERASER };
  if (classes.selected !== null) {
    return { name: classes.selected, color: classes.color(classes.selected) };
  }
  toast("Add a class to paint first.");
  $("class-name").select();
}

function finish(stroke) {
  return attempt(() => link.post("stroke", stroke), "Stroke not stored: ");
}

function command(name, report = true) {
  return attempt(async () => {
    const answer = await link.post(`trainer/${name}`);
    if (report) toast(answer);
  });
}

async function attempt(action, prefix = "") {
  try {
    await action();
    return true;
  } catch (error) {
    toast(prefix + error.message, true);
    return false;
  }
}

function toast(text, bad = false) {
  Object.assign($("toast"), { textContent: sentence(text), hidden: false });
  $("toast").classList.toggle("bad", bad);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), bad ? 6000 : 2500);
}

function setErasing(on) {
  erasing = on;
  render();
}

async function download() {
  const response = await request("model.plor");
  const name = response.headers.get("Content-Disposition").split('"')[1];
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const version = (number) => (number ? `version ${number}` : "none");

function status(trainer) {
  if (!robot) return ["bad", "No connection to the robot. Retrying…"];
  if (!trainer) return ["bad", "The trainer is not running"];
  if (trainer.fault) return ["bad", trainer.fault];
  if (trainer.replay) return ["warn", sentence(trainer.replay)];
  if (trainer.last_label.startsWith("refused")) return ["warn", sentence(trainer.last_label)];
  if (trainer.activity === "starting") return ["busy", "Starting, which is slow the first time…"];
  if (trainer.activity) return ["busy", `${sentence(trainer.activity)}…`];
  if (trainer.rebuild) return ["busy", `Rebuilding: ${trainer.rebuild}`];
  return trainer.advice ? ["warn", sentence(trainer.advice)] : ["", "Ready"];
}

function hint(trainer) {
  if (!classes.names.length) return "Start by adding a class: something the robot should know.";
  if (!frozen) return "Freeze the picture to paint on it.";
  if (erasing) return "Rub out the strokes that are wrong.";
  if (classes.selectedIsNew) return `Paint a stroke or two on “${classes.selected}”.`;
  if (!trainer?.version) return "Now add a second class, and paint it.";
  return "Paint where the colours are wrong. Go live to check other views, then accept.";
}

function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text; // or screen readers repeat it
}

function render() {
  const trainer = robot?.trainer;
  const picture = stage.picture;
  classes.render(trainer, picture?.shares, !erasing);
  const [level, message] = status(trainer);
  $("status").className = level;
  const fault = robot?.cameras.find(({ name }) => name === camera)?.fault;
  const isAccepted = Boolean(trainer?.version) && trainer.version === trainer.accepted_version;
  const labels = trainer?.masks ? counted(trainer.labels, "label") : counted(trainer?.strokes, "stroke");

  Object.entries({
    status: message,
    hint: hint(trainer),
    notice: fault && !frozen ? sentence(fault) : picture ? "" : "Waiting for the camera…",
    badge: picture?.frozen ? "Frozen" : "Live",
    "unsure-share": percent(picture?.unsure),
    counts: trainer?.labels ? `${labels}, ${counted(trainer.frames, "frame")}` : "",
    draft: trainer ? version(trainer.version) : "",
    accepted: trainer ? version(trainer.accepted_version) : "",
    accept: isAccepted ? "Accepted" : "Accept this draft",
  }).forEach(([id, text]) => setText(id, text));
  Object.entries({
    freeze: frozen || (trainer && picture),
    undo: trainer?.strokes,
    accept: trainer?.version && !isAccepted,
    rollback: trainer?.can_roll_back,
    rebuild: trainer?.version && trainer.labels && !trainer.rebuild,
    download: trainer?.version,
    retrain: trainer?.labels,
    auto: trainer,
  }).forEach(([id, enabled]) => ($(id).disabled = !enabled));

  if ($("freeze").classList.contains("primary") === frozen) {
    $("freeze").classList.toggle("primary", !frozen);
    $("freeze").querySelector("span").textContent = frozen ? "Go live" : "Freeze";
    $("freeze").querySelector("use").setAttribute("href", frozen ? "#i-play" : "#i-pause");
  }
  for (const tab of $("cameras").children) tab.setAttribute("aria-pressed", tab.value === camera);
  $("brush").setAttribute("aria-pressed", !erasing);
  $("eraser").setAttribute("aria-pressed", erasing);
  $("show-unsure").setAttribute("aria-pressed", !$("unsure").hidden);
  $("classes").style.opacity = $("opacity").value / 100;
  $("auto").checked = trainer?.auto_retrain ?? true;
  $("retrain").hidden = $("auto").checked;
  Object.assign($("progress"), { hidden: !trainer?.rebuild, value: trainer?.progress ?? 0 });
}

$("freeze").onclick = toggleFreeze;
$("brush").onclick = () => setErasing(false);
$("eraser").onclick = () => setErasing(true);
$("undo").onclick = () => command("undo_stroke", !frozen);
for (const name of ["accept", "rollback", "rebuild", "retrain"]) $(name).onclick = () => command(name);
$("auto").onchange = () => command($("auto").checked ? "auto_retrain_on" : "auto_retrain_off");
$("download").onclick = () => attempt(download);
$("opacity").oninput = render;
$("show-unsure").onclick = () => {
  $("unsure").hidden = !$("unsure").hidden;
  render();
};
$("add-class").onsubmit = (event) => {
  event.preventDefault();
  const name = $("class-name").value.trim();
  $("class-name").value = "";
  $("class-name").blur(); // which puts a tablet's keyboard away
  if (name) attempt(() => classes.add(name));
};

const KEYS = {
  " ": () => $("freeze").click(),
  b: () => $("brush").click(),
  e: () => $("eraser").click(),
  u: () => $("show-unsure").click(),
  "[": () => $("size").stepDown(4),
  "]": () => $("size").stepUp(4),
};
// A button that kept the focus after a click would take the next Space: Accept, for one.
document.addEventListener("click", ({ detail }) => {
  if (detail && document.activeElement !== $("class-name")) document.activeElement.blur();
});
document.onkeydown = (event) => {
  const { key, target } = event;
  if (target === $("class-name") || (key === " " && target.matches("button, input"))) return;
  const name = classes.names[Number(key) - 1];
  let action = KEYS[key] ?? (name && (() => classes.select(name)));
  if (event.ctrlKey || event.metaKey) action = key === "z" && (() => $("undo").click());
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || "[]".includes(key)) action();
};
render();
