// The picture, its layers, and painting on it.

const LAYERS = ["photo", "classes", "unsure", "strokes"];
const MAX_POINTS = 10000;
const LINGER_MS = 400; // a stored stroke stays drawn until the robot's own copy has surely come

export class Stage {
  picture = null;
  #box = document.getElementById("picture");
  #cursor = document.getElementById("cursor");
  #contexts = Object.fromEntries(
    LAYERS.map((name) => [name, document.getElementById(name).getContext("2d")]),
  );
  #hatching = hatching(this.#contexts.unsure);
  #unstored = new Set();
  #drawing = null;
  #hand;

  // hand.share() is the brush's width as a share of the picture's. hand.press() returns the
  // {name, color} to paint with, if any, and hand.finish(stroke) stores a stroke.
  constructor(hand) {
    this.#hand = hand;
    new ResizeObserver(() => this.#fit()).observe(this.#box.parentElement);
    this.#box.onpointerdown = (event) => this.#press(event);
    this.#box.onpointermove = (event) => this.#move(event);
    this.#box.onpointerup = this.#box.onpointercancel = (event) => this.#lift(event);
    this.#box.onpointerleave = () => (this.#cursor.hidden = true);
    this.#box.oncontextmenu = (event) => this.picture.frozen && event.preventDefault();
  }

  show(picture) {
    const earlier = this.picture;
    Object.values(earlier?.layers ?? {}).forEach((layer) => layer.close());
    this.picture = picture;
    this.#box.hidden = !picture;
    if (picture?.stamp !== earlier?.stamp || picture?.camera !== earlier?.camera) {
      this.#unstored.clear();
      this.#drawing = null;
    }
    if (!picture) return;
    this.#box.classList.toggle("frozen", picture.frozen);
    if (picture.width !== earlier?.width || picture.height !== earlier?.height) this.#fit();
    for (const name of ["photo", "classes", "unsure"]) this.#drawLayer(name);
    const unsure = this.#contexts.unsure;
    unsure.globalCompositeOperation = "source-in";
    unsure.fillStyle = this.#hatching;
    unsure.fillRect(0, 0, unsure.canvas.width, unsure.canvas.height);
    this.#drawStrokes();
  }

  #fit() {
    if (!this.picture) return;
    const { width, height } = this.picture;
    const room = this.#box.parentElement;
    const scale = Math.min(room.clientWidth / width, room.clientHeight / height);
    this.#box.style.width = `${width * scale}px`;
    this.#box.style.height = `${height * scale}px`;
  }

  #drawLayer(name) {
    const context = this.#contexts[name];
    const { width, height } = this.picture.layers.photo;
    Object.assign(context.canvas, { width, height }); // which also clears it
    if (this.picture.layers[name]) context.drawImage(this.picture.layers[name], 0, 0);
    return context;
  }

  #drawStrokes() {
    if (!this.picture) return;
    const context = this.#drawLayer("strokes");
    const { width, height } = context.canvas;
    context.scale(width / this.picture.width, height / this.picture.height);
    context.translate(0.5, 0.5);
    context.lineCap = context.lineJoin = "round";
    for (const stroke of this.#unstored) {
      context.globalCompositeOperation = stroke.color ? "source-over" : "destination-out";
      context.strokeStyle = stroke.color ?? "black";
      context.lineWidth = stroke.width;
      context.beginPath();
      const [x, y] = stroke.points[0];
      context.moveTo(x - 0.01, y); // so that a tap leaves a dot
      for (const point of stroke.points) context.lineTo(...point);
      context.stroke();
    }
  }

  #press(event) {
    if (this.#drawing || event.button !== 0) return;
    const paint = this.#hand.press();
    if (!paint) return;
    const { frame_id, stamp, width } = this.picture;
    const stroke = { frame_id, stamp, class: paint.name, color: paint.color, points: [] };
    stroke.width = Math.max(this.#hand.share() * width, 1);
    this.#drawing = { pointer: event.pointerId, stroke };
    this.#unstored.add(stroke);
    this.#box.setPointerCapture(event.pointerId);
    this.#move(event);
  }

  #move(event) {
    const box = this.#box.getBoundingClientRect();
    const [left, top] = [event.clientX - box.left, event.clientY - box.top];
    this.#cursor.hidden = event.pointerType === "touch" || !this.picture.frozen;
    const width = `${this.#hand.share() * box.width}px`;
    Object.assign(this.#cursor.style, { left: `${left}px`, top: `${top}px`, width });
    if (this.#drawing?.pointer !== event.pointerId) return;
    const { points } = this.#drawing.stroke;
    const scale = this.picture.width / box.width;
    const [x, y] = [left, top].map((value) => Math.round(value * scale - 0.5));
    const last = points.at(-1);
    if (points.length < MAX_POINTS && !(last && last[0] === x && last[1] === y)) {
      points.push([x, y]);
      this.#drawStrokes();
    }
  }

  async #lift(event) {
    if (this.#drawing?.pointer !== event.pointerId) return;
    const { stroke } = this.#drawing;
    this.#drawing = null;
    // A browser cancels a touch that turns out to be a palm.
    const stored = event.type === "pointerup" && (await this.#hand.finish(stroke));
    setTimeout(() => this.#unstored.delete(stroke) && this.#drawStrokes(), stored ? LINGER_MS : 0);
  }
}

function hatching(context) {
  const tile = Object.assign(document.createElement("canvas"), { width: 8, height: 8 });
  const pen = tile.getContext("2d");
  pen.fillStyle = "#0007";
  pen.fillRect(0, 0, 8, 8);
  pen.strokeStyle = "#fffd";
  pen.stroke(new Path2D("M-1 9 9-1M-1 1 1-1M7 9 9 7"));
  return context.createPattern(tile, "repeat");
}
