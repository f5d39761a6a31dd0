// The list of classes. A new name is only in this page until its first stroke is stored.

export const ERASER = "unknown";
const MAX_CLASSES = 255;

export class ClassList {
  selected = null;
  #list = document.getElementById("class-list");
  #trainer = { classes: [], colors: [], next_color: [0, 0, 0] };
  #unpainted = [];
  #shown = "";
  #onSelect;

  constructor(onSelect) {
    this.#onSelect = onSelect;
  }

  get names() {
    return [...this.#trainer.classes, ...this.#unpainted];
  }

  get selectedIsNew() {
    return this.#unpainted.includes(this.selected);
  }

  color(name) {
    const { classes, colors, next_color } = this.#trainer;
    return `rgb(${colors[classes.indexOf(name)] ?? next_color})`;
  }

  add(name) {
    if (name === ERASER) throw new Error(`“${ERASER}” is what erased pixels are called`);
    const twin = this.names.find((other) => other.toLowerCase() === name.toLowerCase());
    if (!twin && this.names.length >= MAX_CLASSES) {
      throw new Error(`a model has at most ${MAX_CLASSES} classes`);
    }
    if (!twin) this.#unpainted.push(name);
    this.select(twin ?? name);
  }

  select(name) {
    this.selected = name;
    this.#onSelect();
    this.#list.children[this.names.indexOf(name)]?.scrollIntoView({ block: "nearest" });
  }

  render(trainer, shares, painting) {
    this.#trainer = trainer ?? this.#trainer;
    this.#unpainted = this.#unpainted.filter((name) => !this.#trainer.classes.includes(name));
    const names = this.names;
    if (!names.includes(this.selected)) this.selected = names[0] ?? null;
    if (JSON.stringify(names) !== this.#shown) {
      this.#shown = JSON.stringify(names);
      this.#list.replaceChildren(...names.map((name, index) => this.#row(name, index)));
    }
    names.forEach((name, id) => {
      const row = this.#list.children[id];
      const isNew = id >= this.#trainer.classes.length;
      row.classList.toggle("new", isNew);
      row.setAttribute("aria-pressed", painting && name === this.selected);
      row.style.setProperty("--color", isNew && name !== this.selected ? "" : this.color(name));
      row.lastChild.textContent = isNew ? "not painted yet" : percent(shares?.[id]);
    });
  }

  #row(name, index) {
    const [row, ...parts] = ["button", "i", "span", "small"].map((tag) =>
      document.createElement(tag),
    );
    parts[1].textContent = name;
    row.append(...parts);
    row.title = index < 9 ? `${name} (${index + 1})` : name;
    row.onclick = () => this.select(name);
    return row;
  }
}

export function percent(share) {
  return share === undefined ? "" : `${Math.round(100 * share)}%`;
}
