// Choosing a camera and days, the keys, and the start.

const DAY = 86400e3;
const NARROWEST_BAR = 4; // pixels
let axisRequest = null;

const shifted = (day, count) => new Date(Date.parse(day) + count * DAY).toISOString().slice(0, 10);
const chosenDayCount = () => (Date.parse(byId("last").value) - Date.parse(byId("first").value)) / DAY + 1;

function refresh() {
  if (!view.axis) return;
  refreshEvents();
  showTallies();
  showMark();
  keepAsking();
  if (view.lacksScene && list.missing < view.axis.days.length) { // The first events come before it.
    view.lacksScene = false;
    fetchScene().catch(complain);
  }
}

function refilter() {
  list.page = 0;
  byId("scroller").scrollTop = 0;
  refresh();
}

async function chooseCamera(camera) {
  const isFirst = !view.camera, isDated = Boolean(camera.days.first), [height, width] = camera.shape;
  if (!camera.drawings) Object.assign(camera, { drawings: [], removed: [], marks: [], markTimes: [] });
  Object.assign(view, { camera, axis: null });
  document.title = `${camera.name} · tensorbg`;
  for (const part of document.querySelectorAll("#days, #lengths, .hour")) part.hidden = !isDated;
  for (const id of ["paths", "drawn"]) byId(id).setAttribute("viewBox", `0 0 ${width} ${height}`);
  byId("label").length = 1;
  byId("paths").replaceChildren();
  byId("cards").replaceChildren();
  player.scene = { shape: camera.shape, stretch: 1 };
  chooseTool(null);
  playEvent(null);
  await Promise.all([
    camera.file || send("drawings", {}).then((answer) => takeDrawings(camera, answer), complain),
    send("marks", {}).then((answer) => takeMarks(camera, answer), complain),
  ]);
  if (view.camera !== camera) return;
  listDrawings();
  const [first, last] = [byId("first").value, byId("last").value]; // The same days serve to compare two cameras.
  const hasThoseDays = !isFirst && isDated && first && first <= camera.days.last && last >= camera.days.first;
  await chooseDays(...(hasThoseDays ? [first, last] : camera.chosen));
}

async function chooseDays(first, last) {
  const { days } = view.camera;
  if (byId("first").value !== first) byId("first").value = first ?? ""; // Setting it would interrupt someone who types.
  if (byId("last").value !== last) byId("last").value = last ?? "";
  byId("earlier").disabled = !(first > days.first);
  byId("later").disabled = !(last < days.last);
  for (const button of byId("lengths").children) button.setAttribute("aria-pressed", Number(button.value) === chosenDayCount());
  if (!await fetchAxis()) return;
  view.lacksScene = true;
  choosePeriod(null);
}

// Return whether the axis has come, and is still the one that is wanted.
async function fetchAxis() {
  const isDated = Boolean(view.camera.days.first), { camera } = view, value = (id) => (isDated && byId(id).value) || null;
  const bars = Math.min(Math.max(Math.round(byId("timeline").clientWidth / NARROWEST_BAR), 10), 400);
  const asked = { first: value("first"), last: value("last"), from_hour: value("from-hour"), until_hour: value("until-hour"), bars };
  axisRequest?.abort();
  axisRequest = new AbortController();
  const axis = await send("axis", asked, axisRequest.signal).catch(complain);
  if (!axis || view.camera !== camera) return false;
  view.axis = axis;
  return true;
}

function shiftDays(step) {
  if (byId(step < 0 ? "earlier" : "later").disabled) return;
  chooseDays(...["first", "last"].map((id) => shifted(byId(id).value, step * chosenDayCount())));
}

// If one end of the days is moved past the other, that follows it. A year that is half typed is passed over.
function takeTypedDay({ target }) {
  const [first, last] = [byId("first").value, byId("last").value];
  if (/^(19|2\d)\d\d-/.test(target.value) && first && last) chooseDays(...(first <= last ? [first, last] : [target.value, target.value]));
}

const KEYS = {
  ArrowLeft: () => stepEvent(-1),
  ArrowRight: () => stepEvent(1),
  k: () => stepEvent(-1),
  j: () => stepEvent(1),
  " ": togglePlaying,
  ",": () => stepFrame(-1),
  ".": () => stepFrame(1),
  "-": () => changeSpeed(-1),
  "+": () => changeSpeed(1),
  "=": () => changeSpeed(1),
  m: toggleMark,
  n: () => byId("note").focus(),
  e: showExport,
  o: () => byId("show-outlines").click(),
  p: () => byId("show-paths").click(),
  "[": () => shiftDays(-1),
  "]": () => shiftDays(1),
  r: () => chooseTool("regions"),
  i: () => chooseTool("ignore"),
  l: () => chooseTool("lines"),
  s: () => syncDrawings("save"),
  "?": () => byId("help").showModal(),
  Escape: () => (pen.kind ? chooseTool(null) : playEvent(null)),
};

function onKey(press) {
  const { target } = press, key = press.key.length === 1 ? press.key.toLowerCase() : press.key;
  const isShortcut = (press.ctrlKey || press.metaKey || (press.altKey && key in ARROWS)) && !press.getModifierState("AltGraph");
  if (isShortcut || document.querySelector("dialog[open]") || !view.axis) return;
  if (target.matches("select, input:not([type=checkbox], [type=range])")) {
    if (key === "Escape" || (key === "Enter" && target.type === "text")) byId("stage").focus({ preventScroll: true });
    return;
  }
  if ((key === " " && target.matches("button, [type=checkbox]")) || (key in ARROWS && target.matches("[type=range]"))) return;
  if (penKey(press)) press.preventDefault();
  else if (Object.hasOwn(KEYS, key)) {
    press.preventDefault();
    KEYS[key]();
  }
}

addEventListener("keydown", onKey);
for (const id of ["label", "least", "order", "only-marked"]) byId(id).addEventListener("input", refilter);
for (const id of ["from-hour", "until-hour"]) byId(id).addEventListener("input", async () => await fetchAxis() && refilter());
for (const id of ["first", "last"]) byId(id).addEventListener("change", takeTypedDay);
for (const button of byId("lengths").children) {
  button.addEventListener("click", () => {
    const last = byId("last").value || view.camera.days.usual;
    chooseDays(shifted(last, 1 - button.value), last);
  });
}
for (const button of document.querySelectorAll(".close")) button.addEventListener("click", () => button.closest("dialog").close());
byId("earlier").addEventListener("click", () => shiftDays(-1));
byId("later").addEventListener("click", () => shiftDays(1));
byId("show-help").addEventListener("click", KEYS["?"]);
byId("trouble").lastElementChild.addEventListener("click", () => { byId("trouble").hidden = true; });
byId("camera").addEventListener("input", () => chooseCamera(cameras[byId("camera").selectedIndex]));
let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(async () => view.axis && await fetchAxis() && refresh(), 150);
});

for (const camera of cameras) add(byId("camera"), "option", {}, camera.name);
byId("title").textContent = cameras[0].name;
byId(cameras.length > 1 ? "title" : "camera").hidden = true;
chooseCamera(cameras[0]);
