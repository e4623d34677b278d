// The picture: the quiet scene, or the frames of an event as the server sends them.

const LEAD = 500; // milliseconds that are played before and after an event
const LONGEST_WAIT = 1000; // between frames, so that a gap or a time-lapse does not look like a stall
const AHEAD = 100, BEHIND = 500; // frames that are kept on either side of the one that shows
const player = {
  event: null,
  frames: [],
  index: -1, // of the frame that shows
  isPlaying: false,
  isWhole: false, // The server has no more frames of this event.
  request: null, // the AbortController of the frames that are on their way
  timer: null,
  due: 0, // when the frame that shows was due, by the browser's clock
  scene: null,
  showing: null, // the frame or scene that was last asked to show
  ignored: "", // the areas that are blanked in `frames`
};

const speed = () => Number(byId("speed").value);
const isStarting = () => Boolean(player.request) && !player.frames.length;
const percent = (value, whole) => `${(100 * value) / whole}%`;

// Show a frame or the scene. Its outlines change in the same step as its picture.
async function show(frame) {
  player.showing = frame;
  const image = new Image(), canvas = byId("picture"), [height, width] = frame.shape;
  if (frame.picture) {
    image.src = frame.picture;
    await image.decode().catch(() => {});
    if (player.showing !== frame) return;
  }
  Object.assign(canvas, { width: image.naturalWidth || 1, height: image.naturalHeight || 1 });
  if (image.naturalWidth) canvas.getContext("2d").drawImage(image, 0, 0);
  byId("stage").style.setProperty("--ratio", (frame.stretch * width) / height);
  drawObjects(frame);
  byId("clock").textContent = frame.when ?? "";
  if (player.event) byId("position").value = frame.time;
  showHint();
}

function drawObjects({ shape: [height, width], objects = [], outline }) {
  const layer = byId("motion");
  layer.setAttribute("viewBox", `0 0 ${width} ${height}`);
  layer.replaceChildren();
  byId("tags").replaceChildren();
  for (const { id, label, box: [left, top, right, bottom], trail } of objects) {
    add(layer, "polyline", { class: "trail", points: trail.join(" ") });
    add(layer, "rect", { class: "box", x: left, y: top, width: right - left, height: bottom - top });
    const place = { x: percent(Math.min(left, 0.9 * width), width), y: percent(Math.max(top, 0.05 * height), height), dy: -8 };
    add(byId("tags"), "text", place, `${label} ${id.replace(/^\d{8}_/, "")}`);
  }
  if (outline) add(layer, "path", { class: "mask", d: outline });
}

function showHint() {
  const reason = player.showing?.reason, rest = player.event ? "Only the outlines are shown." : "The paths show where objects went.";
  byId("hint").textContent = penHint() ?? (reason ? `There is no picture, because ${reason}. ${rest}` : "");
}

function setPlaying(isPlaying) {
  player.isPlaying = isPlaying;
  byId("pause").classList.toggle("playing", isPlaying);
  byId("pause").setAttribute("aria-label", isPlaying ? "Pause" : "Play");
  clearTimeout(player.timer);
  player.timer = null;
}

// Play an event or, given null, go back to the scene.
function playEvent(event) {
  player.event = event;
  setPlaying(Boolean(event));
  Object.assign(byId("position"), { disabled: !event, min: event ? event.time - LEAD : 0, max: event ? event.last + LEAD : 1 });
  byId("position").value = byId("position").min;
  restartAt(event && event.time - LEAD);
  if (!event) {
    show(player.scene);
    resumeAsking();
  }
  showMark();
  decorateCards();
  drawOverBars();
}

function restartAt(time) {
  player.request?.abort();
  setPlaying(player.isPlaying);
  Object.assign(player, { frames: [], index: -1, isWhole: false, request: null, ignored: JSON.stringify(ignoredAreas()) });
  if (player.event) fetchFrames(time);
}

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    yield* lines;
  }
}

async function fetchFrames(start) {
  const request = (player.request = new AbortController()), asked = { start, stop: player.event.last + LEAD + 1, speed: speed() };
  let count = 0;
  try {
    for await (const line of linesOf(await send("play", asked, request.signal))) {
      const frame = JSON.parse(line);
      if (request.signal.aborted) return;
      if (frame.error) throw new Error(frame.error);
      player.frames.push(frame);
      if (!count++) resumeAsking();
      advance();
    }
  } catch (error) {
    if (request.signal.aborted) return;
    complain(error);
    count = 0;
  }
  if (request.signal.aborted) return;
  Object.assign(player, { request: null, isWhole: !count });
  advance();
  resumeAsking();
}

function resumeAsking() {
  fetchThumbnails();
  keepAsking();
}

function showFrame(index) {
  const dropped = player.frames.splice(0, Math.max(index - BEHIND, 0)).length;
  player.index = index - dropped;
  show(player.frames[player.index]);
}

// Do what is next: show the first frame, ask for more, wait for the next frame's time, or end the event.
function advance() {
  if (player.index < 0 && player.frames.length) showFrame(0);
  const { frames, index } = player, next = frames[index + 1];
  if (!player.request && !player.isWhole && frames.length - index < AHEAD) fetchFrames(frames.at(-1).time + 1);
  if (!player.isPlaying || player.timer !== null) return;
  if (next) {
    const wait = Math.min(next.time - frames[index].time, LONGEST_WAIT) / speed(), now = performance.now();
    player.due = (now - player.due > wait ? now : player.due) + wait; // After a stall, do not hurry to catch up.
    player.timer = setTimeout(() => {
      player.timer = null;
      showFrame(player.index + 1);
      advance();
    }, player.due - now);
  } else if (player.isWhole) {
    setPlaying(false);
    if (byId("autoplay").checked && frames.length && document.activeElement !== byId("note")) stepEvent(1);
  }
}

function togglePlaying() {
  if (!player.event) return stepEvent(1);
  const hasEnded = player.isWhole && player.index === player.frames.length - 1;
  setPlaying(!player.isPlaying);
  if (hasEnded) seek(player.event.time - LEAD);
  else advance();
}

// Pause, and leave the server free for counting. The frames that are missing are asked for when playing goes on.
function holdStill() {
  setPlaying(false);
  if (!player.frames.length) return;
  player.request?.abort();
  player.request = null;
}

function stepFrame(step) {
  setPlaying(false);
  if (!player.frames[player.index + step]) return;
  showFrame(player.index + step);
  advance();
}

function seek(time) {
  const times = player.frames.map((frame) => frame.time);
  if (!(time >= times[0] && (time <= times.at(-1) || player.isWhole))) return restartAt(Math.min(time, player.event.last));
  setPlaying(player.isPlaying);
  showFrame(Math.min(countBelow(times, time), times.length - 1));
  advance();
}

// Fetch the frames again from the one that shows, after a change of speed or of what is ignored.
function replayFromHere() {
  if (player.event) restartAt(player.frames[player.index]?.time ?? player.event.time - LEAD);
}

function changeSpeed(step) {
  const choice = byId("speed");
  choice.selectedIndex = Math.min(Math.max(choice.selectedIndex + step, 0), choice.length - 1);
  replayFromHere();
}

// The scene and the paths are those of the last chosen day.

async function fetchScene() {
  const { camera, axis } = view, scene = await send("scene", { day: axis.days.at(-1) });
  if (view.camera !== camera || view.axis?.days.at(-1) !== axis.days.at(-1)) return;
  player.scene = scene;
  if (scene.reason) byId("show-paths").checked = true;
  if (!player.event) show(scene);
  await fetchPaths();
}

async function fetchPaths() {
  if (!byId("show-paths").checked || !view.axis) return;
  const { camera, axis } = view, { paths } = await send("paths", { day: axis.days.at(-1) });
  if (view.camera !== camera || view.axis?.days.at(-1) !== axis.days.at(-1)) return;
  byId("paths").replaceChildren();
  for (const [direction, d] of paths) add(byId("paths"), "path", { class: direction, d });
}

byId("pause").addEventListener("click", togglePlaying);
byId("before").addEventListener("click", () => stepEvent(-1));
byId("after").addEventListener("click", () => stepEvent(1));
byId("position").addEventListener("input", () => seek(Number(byId("position").value)));
byId("speed").addEventListener("input", replayFromHere);
byId("show-paths").addEventListener("change", () => fetchPaths().catch(complain));
