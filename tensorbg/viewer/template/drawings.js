// The camera's regions, ignored areas and lines: their list, their counts, and saving them.
// A drawing has the server's fields. `loaded` is its name and text when the file was last read.

const KINDS = {
  regions: { style: "watched", name: "region" },
  ignore: { style: "ignored", name: "ignored" },
  lines: { style: "line", name: "line" },
};
const ORIGINS = { stores: "from the run", shared: "set elsewhere" };
const rows = new Map(); // the item of each drawing in the list

const isEditable = (drawing) => drawing.origin === "own";
const isChanged = ({ loaded, name, text }) => loaded?.name !== name || loaded?.text !== text;

// What a run ignored is background in its stores already.
function ignoredAreas() {
  const areas = view.camera.drawings.filter(({ kind, origin }) => kind === "ignore" && origin !== "stores");
  return Object.fromEntries(areas.map(({ name, text }) => [name, text]));
}

function takeDrawings(camera, { drawings, ...file }) {
  const { kind, name } = camera.chosenDrawing ?? {};
  camera.drawings = drawings.map((drawing) => ({ ...drawing, loaded: { name: drawing.name, text: drawing.text } }));
  camera.chosenDrawing = camera.drawings.find((drawing) => drawing.kind === kind && drawing.name === name);
  Object.assign(camera, { file, removed: [] });
}

// Return the changes to the file. Removals come first, so that a name can pass from one drawing to another.
function editsOf({ drawings, removed }) {
  const changed = drawings.filter(isChanged), isRenamed = ({ loaded, name }) => loaded && loaded.name !== name;
  return [
    ...[...removed, ...changed.filter(isRenamed)].map(({ kind, loaded, saved }) => ({ kind, name: loaded.name, before: saved, after: null })),
    ...changed.map((drawing) => ({ kind: drawing.kind, name: drawing.name, before: isRenamed(drawing) ? null : drawing.saved, after: drawing.text })),
  ];
}

function reshape(drawing, points) {
  const [height, width] = view.camera.shape;
  Object.assign(drawing, { points, text: `${points.map((point) => point.join(",")).join(" ")} @${width}x${height}` });
}

function addDrawing(kind, points) {
  const { drawings } = view.camera, drawing = { kind, origin: "own", saved: null };
  let count = 1;
  while (drawings.some(({ name }) => name === KINDS[kind].name + count)) count++;
  drawing.name = KINDS[kind].name + count;
  reshape(drawing, points);
  drawings.push(drawing);
  view.camera.chosenDrawing = drawing;
  listDrawings();
  rows.get(drawing).scrollIntoView({ block: "nearest" });
}

function removeDrawing(drawing) {
  const { camera } = view;
  camera.drawings = camera.drawings.filter((each) => each !== drawing);
  if (drawing.loaded) camera.removed.push(drawing);
  if (camera.chosenDrawing === drawing) camera.chosenDrawing = null;
  listDrawings();
}

function rename(drawing, input) {
  const name = input.value.trim();
  if (name !== drawing.name && view.camera.drawings.some((each) => each.name === name)) {
    complain(new Error(`there is a drawing called ${name} already; give another name`));
  } else if (name) drawing.name = name;
  input.value = drawing.name;
  drawingsChanged();
}

function chooseDrawing(drawing) {
  view.camera.chosenDrawing = drawing;
  drawingsChanged();
}

function listDrawings() {
  byId("drawings").replaceChildren();
  rows.clear();
  for (const drawing of view.camera.drawings) {
    const row = add(byId("drawings"), "li");
    add(row, "i", { class: `key ${KINDS[drawing.kind].style}` });
    const input = add(row, "input", { value: drawing.name, "aria-label": "Name", maxlength: 60 });
    input.readOnly = !isEditable(drawing) || !drawing.points;
    input.addEventListener("change", () => rename(drawing, input));
    add(row, "button", { class: "tally" }).addEventListener("click", () => chooseDrawing(view.camera.chosenDrawing === drawing ? null : drawing));
    if (isEditable(drawing)) add(row, "button", { "aria-label": "Remove", title: "Remove" }, "×").addEventListener("click", () => removeDrawing(drawing));
    else add(row, "span", { class: "quiet" }, ORIGINS[drawing.origin]);
    rows.set(drawing, row);
  }
  drawingsChanged();
}

function drawingsChanged() {
  const { camera } = view, hasEdits = editsOf(camera).length > 0;
  byId("where").replaceChildren();
  add(byId("where"), "option", { value: -1 }, "whole picture");
  camera.drawings.forEach(({ kind, name }, value) => {
    if (kind !== "ignore") add(byId("where"), "option", { value }, `${kind === "lines" ? "across" : "in"} ${name}`);
  });
  byId("where").value = camera.drawings.indexOf(chosenPlace());
  for (const [drawing, row] of rows) row.classList.toggle("chosen", drawing === camera.chosenDrawing);
  byId("save").disabled = byId("discard").hidden = !hasEdits;
  tellWhereSaved(hasEdits);
  drawShapes();
  if (player.ignored !== JSON.stringify(ignoredAreas())) replayFromHere();
  refilter();
}

function tellWhereSaved(hasEdits) {
  const { file, drawings } = view.camera, line = byId("saved");
  line.replaceChildren();
  if (!file) return;
  if (hasEdits) {
    const warning = file.isNightly && drawings.some((drawing) => drawing.kind === "ignore" && isChanged(drawing));
    line.append(`Not saved yet. Saving edits ${file.file}.`, warning ? " Later nights will store nothing from an ignored area." : "");
  } else if (drawings.some(isEditable)) {
    line.append("Saved. Give the commands ", add(line, "code", {}, file.option));
  } else if (!drawings.length) {
    line.append("Draw a region to see its events, or a line to count what crosses it.");
  }
}

function tallyOf(drawing) {
  if (drawing.kind === "ignore") return "ignored";
  const { days, errors, missing } = answersFor(drawing), suffix = missing ? " so far…" : errors.length ? ", without some days" : "";
  if (!days.length) return errors[0] ?? "counting…";
  const overall = answersFor(listedRegion());
  if (!overall.missing && !overall.errors.length && !overall.days.some((answer) => answer.observed.length)) return "not observed";
  if (drawing.kind === "regions") {
    return counted(fittingEvents(days).filter((event) => isInPeriod(event.time, event.last)).length, "event") + suffix;
  }
  const totals = Object.keys(days[0].crossings).map((direction) => {
    const times = days.flatMap((answer) => answer.crossings[direction] ?? []);
    return `${number(times.filter((time) => isInHours(time, time) && isInPeriod(time, time)).length)} ${direction}`;
  });
  return totals.join(", ") + suffix;
}

function showTallies() {
  for (const [drawing, row] of rows) row.querySelector(".tally").textContent = tallyOf(drawing);
}

// Save the edits, or with "drawings" discard them. Either way the file is read again.
async function syncDrawings(question) {
  const { camera } = view, edits = editsOf(camera);
  if (!edits.length || byId("drawing").inert) return;
  byId("drawing").inert = byId("stage").inert = true; // An edit that was made meanwhile would be lost.
  await send(question, question === "save" ? { edits } : {}).then((answer) => takeDrawings(camera, answer), complain);
  byId("drawing").inert = byId("stage").inert = false;
  listDrawings();
}

byId("save").addEventListener("click", () => syncDrawings("save"));
byId("discard").addEventListener("click", () => syncDrawings("drawings"));
byId("where").addEventListener("input", () => chooseDrawing(view.camera.drawings[byId("where").value]));
addEventListener("beforeunload", (leaving) => cameras.some((camera) => camera.file && editsOf(camera).length) && leaving.preventDefault());
