// The connection to teach_node. It comes back by itself when the node does.

const RETRY_MS = 1000;

export class Link {
  #socket;
  #view;
  #queue = Promise.resolve();

  // onState gets null while there is no connection.
  constructor(onState, onPicture) {
    const connect = () => {
      const socket = new WebSocket(`${location.origin.replace("http", "ws")}/socket`);
      this.#socket = socket;
      socket.binaryType = "arraybuffer";
      socket.onopen = () => this.#view && this.#send(this.#view);
      socket.onclose = () => {
        onState(null);
        setTimeout(connect, RETRY_MS);
      };
      socket.onmessage = async ({ data }) => {
        if (typeof data === "string") return onState(JSON.parse(data));
        try {
          onPicture(await decodePicture(data));
        } finally {
          // A hidden tab gets no animation frames, and so costs the robot nothing.
          requestAnimationFrame(() => this.#send({}));
        }
      };
    };
    connect();
  }

  watch(camera, frozen) {
    this.#view = { camera, frozen };
    this.#send(this.#view);
  }

  // Requests go one at a time, so that an undo never overtakes its stroke.
  post(path, body) {
    const answer = this.#queue.then(async () => {
      const response = await request(path, { method: "POST", body: JSON.stringify(body) });
      return response.text();
    });
    this.#queue = answer.catch(() => {});
    return answer;
  }

  #send(message) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }
}

export async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("no connection to the robot");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

// The format is in pictures.py.
async function decodePicture(buffer) {
  let offset = 4 + new DataView(buffer).getUint32(0, true);
  const picture = JSON.parse(new TextDecoder().decode(buffer.slice(4, offset)));
  const layers = picture.layers.map(async ([name, length]) => {
    const file = new Blob([buffer.slice(offset, (offset += length))]);
    return [name, await createImageBitmap(file)];
  });
  picture.layers = Object.fromEntries(await Promise.all(layers));
  return picture;
}
