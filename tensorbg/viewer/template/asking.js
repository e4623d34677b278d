// The page's state, and its questions to the server. Times are in milliseconds.

const cameras = JSON.parse(byId("data").textContent);
const token = new URLSearchParams(location.search).get("token");
const view = {
  camera: null,
  axis: null, // the chosen days, and the bars of their timeline
  answers: new Map(), // about single days, by the question
  isAsking: false,
  lacksScene: false,
  period: null, // the part of the timeline that is chosen
};

function complain(error) {
  if (error.name === "AbortError") return;
  byId("trouble").firstElementChild.textContent = sentence(error.message);
  byId("trouble").hidden = false;
}

const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");

// Every question is about the chosen camera, without the areas that the page ignores.
const withContext = (body) => ({ camera: view.camera.key, ignore: ignoredAreas(), ...body });

async function send(name, body, signal) {
  const request = { method: "POST", body: JSON.stringify(withContext(body)), signal };
  const response = await fetch(`/api/${name}?token=${token}`, request).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("tensorbg view has stopped; start it again, and open its new address");
  });
  if (response.ok && response.headers.get("content-type") !== "application/json") return response;
  const text = await response.text();
  const answer = text.startsWith("{") ? JSON.parse(text) : { error: `${text} (the terminal may say more)` };
  if (answer.error) throw new Error(answer.error);
  return answer;
}

// The questions about each chosen day for a region or a line, or for the whole picture if `drawing` is null.
function questionsFor(drawing) {
  const name = drawing?.kind === "lines" ? "crossings" : "events";
  const common = withContext({ label: byId("label").value || null, drawn: drawing ? { [drawing.name]: drawing.text } : {} });
  const subject = JSON.stringify([name, common]);
  const days = byId("order").value === "latest" ? view.axis.days.toReversed() : view.axis.days;
  return days.map((day) => ({ name, body: { ...common, day }, key: `${day} ${subject}` }));
}

// Return the answers that have come for a drawing, and how many days are still missing.
function answersFor(drawing) {
  const all = questionsFor(drawing).map(({ key }) => view.answers.get(key)), known = all.filter(Boolean);
  return {
    days: known.filter((answer) => !answer.error),
    errors: [...new Set(known.filter((answer) => answer.error).map((answer) => sentence(answer.error)))],
    missing: all.length - known.length,
  };
}

// Ask one question after another, the most urgent first, until nothing on the page is missing.
// An event that is waiting for its first frame goes before them all.
async function keepAsking() {
  if (view.isAsking) return;
  view.isAsking = true;
  while (view.axis && !isStarting()) {
    const others = view.camera.drawings.filter((drawing) => drawing.kind !== "ignore");
    const listed = questionsFor(listedRegion()); // The list of a line needs both its crossings and the events.
    const wanted = [...questionsFor(chosenPlace()).flatMap((question, n) => [question, listed[n]]), ...others.flatMap(questionsFor)];
    const question = wanted.find(({ key }) => !view.answers.has(key));
    if (!question) {
      forgetOldAnswers(wanted);
      break;
    }
    const answer = await send(question.name, question.body).catch((error) => ({ error: error.message }));
    view.answers.set(question.key, { ...answer, day: question.body.day });
    refresh();
  }
  view.isAsking = false;
}

function forgetOldAnswers(wanted) {
  const kept = new Set(wanted.map(({ key }) => key)), spare = 200;
  const unused = [...view.answers.keys()].filter((key) => !kept.has(key));
  unused.slice(0, -spare).forEach((key) => view.answers.delete(key));
}

// Return how many of some rising numbers are less than `value`.
function countBelow(rising, value) {
  let low = 0, high = rising.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (rising[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}
