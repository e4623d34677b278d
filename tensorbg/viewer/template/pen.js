// Drawing on the picture, with a mouse, a finger or the keys. Points are [x, y] in the pixels of the latest frames.

const NEAR = 8; // pixels of the screen. Two places that are nearer than this count as the same.
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const pen = {
  kind: null, // of the drawing that is being made
  points: [],
  place: null, // of the pointer or the cross
  pressed: null, // where the button went down
  corner: null, // the number of the chosen drawing's corner that is being dragged
};

const withinFrame = (point) => point.map((value, axis) => Math.round(Math.min(Math.max(value, 0), view.camera.shape[1 - axis])));
const onScreen = ([x, y]) => ({ x: percent(x, view.camera.shape[1]), y: percent(y, view.camera.shape[0]) });
const rectangle = ([x1, y1], [x2, y2]) => [[x1, y1], [x2, y1], [x2, y2], [x1, y2]];
const isNear = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]) * byId("stage").clientWidth < NEAR * view.camera.shape[1];
const isDrag = () => pen.pressed && !pen.points.length && !isNear(pen.pressed, pen.place);

function pointUnder(pointer) {
  const box = byId("stage").getBoundingClientRect(), [height, width] = view.camera.shape;
  return withinFrame([((pointer.clientX - box.left) * width) / box.width, ((pointer.clientY - box.top) * height) / box.height]);
}

function movedByKey(point, press) {
  const step = Math.max(view.camera.shape[1] / (press.shiftKey ? 500 : 50), 1);
  return withinFrame(point.map((value, axis) => value + step * ARROWS[press.key][axis]));
}

function penHint() {
  if (!pen.kind) return null;
  if (pen.kind === "lines") return "Drag from one end of the line to the other.";
  return pen.points.length ? "Click the next corner. To finish, click the first or press Enter." : "Drag a rectangle, or click each corner.";
}

// Take up a tool or, given null or the same tool again, put it down.
function chooseTool(kind) {
  const [height, width] = view.camera.shape;
  Object.assign(pen, { kind: kind === pen.kind ? null : kind, points: [], pressed: null, place: withinFrame([width / 2, height / 2]) });
  for (const button of byId("tools").children) button.setAttribute("aria-pressed", button.value === pen.kind);
  byId("stage").classList.toggle("drawing", Boolean(pen.kind));
  if (pen.kind) {
    holdStill();
    byId("stage").focus();
  }
  showHint();
  drawShapes();
}

function placeCorner() {
  const { points, place } = pen;
  if (points.length >= 3 && (isNear(place, points[0]) || isNear(place, points.at(-1)))) return finishDrawing();
  if (!points.length || !isNear(place, points.at(-1))) points.push(place);
  if (pen.kind === "lines" && points.length === 2) return finishDrawing();
  showHint();
  drawShapes();
}

// Two corners of an area make a rectangle.
function finishDrawing() {
  const { kind, points } = pen;
  if (points.length < 2) return;
  chooseTool(null);
  addDrawing(kind, kind !== "lines" && points.length === 2 ? rectangle(...points) : points);
}

function addShape(kind, points, more = "") {
  const d = `M${points.map((point) => point.join(" ")).join("L")}${kind === "lines" ? "" : "Z"}`;
  add(byId("drawn"), "path", { class: `${KINDS[kind].style} polygon ${more}`, d });
}

function addName(name, [x, y]) {
  const anchor = x < 8 ? "start" : x > 92 ? "end" : "middle", text = name.length > 20 ? `${name.slice(0, 19)}…` : name;
  add(byId("handles"), "text", { x: `${x}%`, y: `${Math.min(Math.max(y, 4), 96)}%`, "text-anchor": anchor }, text);
}

function addCorner(point, attributes) {
  const { x, y } = onScreen(point);
  return add(byId("handles"), "circle", { cx: x, cy: y, ...attributes });
}

function drawShapes() {
  const { drawings, chosenDrawing, shape: [height, width] } = view.camera;
  byId("drawn").replaceChildren();
  byId("handles").replaceChildren();
  for (const drawing of drawings) {
    const { kind, name, points, path, painted, middle } = drawing;
    if (points) {
      addShape(kind, points, drawing === chosenDrawing ? "chosen" : "");
      addName(name, [width, height].map((size, axis) => (100 * points.reduce((sum, point) => sum + point[axis], 0)) / points.length / size));
    } else {
      add(byId("drawn"), "path", { class: `${KINDS[kind].style} strips`, d: path, transform: `scale(${width / painted[1]} ${height / painted[0]})` });
      addName(name, middle);
    }
  }
  if (pen.kind) drawDraft();
  else if (chosenDrawing?.points && isEditable(chosenDrawing)) {
    chosenDrawing.points.forEach((point, n) => addCorner(point, { r: 6, tabindex: 0, "data-corner": n, role: "button", "aria-label": `Corner ${n + 1}` }));
  }
}

function drawDraft() {
  const dragged = isDrag() && (pen.kind === "lines" ? [pen.pressed, pen.place] : rectangle(pen.pressed, pen.place));
  const { x, y } = onScreen(pen.place);
  addShape(pen.kind, dragged || [...pen.points, pen.place], "chosen");
  add(byId("handles"), "line", { x1: x, x2: x, y1: 0, y2: "100%" });
  add(byId("handles"), "line", { x1: 0, x2: "100%", y1: y, y2: y });
  for (const point of pen.points) addCorner(point, { r: 4 });
}

// Handle a key that draws or moves a corner, and return whether it was one.
function penKey(press) {
  const corner = press.target.dataset?.corner, drawing = view.camera.chosenDrawing;
  if (corner && press.key in ARROWS) {
    reshape(drawing, drawing.points.with(corner, movedByKey(drawing.points[corner], press)));
    drawingsChanged();
    byId("handles").querySelectorAll("circle")[corner].focus();
    return true;
  }
  if (!pen.kind || press.target !== byId("stage")) return false;
  if (press.key in ARROWS) pen.place = movedByKey(pen.place, press);
  else if (press.key === " ") placeCorner();
  else if (press.key === "Enter") finishDrawing();
  else if (press.key === "Backspace") pen.points.pop();
  else return false;
  drawShapes();
  return true;
}

byId("stage").addEventListener("pointerdown", (pointer) => {
  if (pointer.button || !(pen.kind || pointer.target.dataset.corner)) return;
  if (pen.kind) pen.pressed = pen.place = pointUnder(pointer);
  else pen.corner = Number(pointer.target.dataset.corner);
  byId("stage").setPointerCapture(pointer.pointerId);
});
byId("stage").addEventListener("pointermove", (pointer) => {
  const drawing = view.camera.chosenDrawing;
  if (pen.kind) pen.place = pointUnder(pointer);
  else if (pen.corner !== null) drawing.points = drawing.points.with(pen.corner, pointUnder(pointer));
  else return;
  drawShapes();
});
byId("stage").addEventListener("pointerup", (pointer) => {
  if (pen.corner !== null) {
    pen.corner = null;
    reshape(view.camera.chosenDrawing, view.camera.chosenDrawing.points);
    drawingsChanged();
  } else if (pen.pressed) {
    pen.place = pointUnder(pointer);
    const dragged = isDrag() && [pen.pressed, pen.place];
    pen.pressed = null;
    if (!dragged) return placeCorner();
    pen.points = dragged;
    finishDrawing();
  }
});
byId("stage").addEventListener("pointercancel", () => Object.assign(pen, { pressed: null, corner: null }));
for (const button of byId("tools").children) button.addEventListener("click", () => chooseTool(button.value));
