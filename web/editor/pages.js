// One run of Edit Cast, as the server made it. A "track" is a person before the edits; an "id" is what they become.
import { api } from "../../../scripts/api.js";

const KEPT_PAGES = 24;

const within = (spans, frame) => spans.find(([first, last]) => first <= frame && frame <= last)?.[2];

async function fetched(folder, file) {
  const reply = await api.fetchApi(`/structvid/editor/${folder}/${file}`);
  if (!reply.ok) throw new Error(`${file}: ${reply.status}`);
  return reply;
}

export class Pages {
  static async open(folder) {
    return Object.assign(new Pages(), await (await fetched(folder, "timeline.json")).json());
  }

  #pages = new Map();

  /** The picture and the masks of a frame. Only the last few pages stay in memory. */
  async frame(frame) {
    const number = Math.floor(frame / this.page);
    const loading = this.#pages.get(number) ?? this.#load(number);
    this.#pages.delete(number);
    const [strip, masks] = await this.#pages.set(number, loading).get(number);
    if (this.#pages.size > KEPT_PAGES) this.#pages.delete(this.#pages.keys().next().value);
    const row = frame % this.page;
    const people = this.tracks.map((track, column) => ({ id: within(track.becomes, frame), runs: masks[row][column] }));
    return { strip, top: row * this.height, people: people.filter(({ id, runs }) => id && runs.length) };
  }

  #load(number) {
    const strip =
      this.pictures &&
      fetched(this.pictures, `${number}.jpg`)
        .then((reply) => reply.blob())
        .then(createImageBitmap);
    return Promise.all([strip, fetched(this.masks, `${number}.json`).then((reply) => reply.json())]);
  }

  /** Everyone who is seen after the edits. */
  get ids() {
    const named = new Set(this.tracks.flatMap((track) => track.becomes.map(([, , id]) => id)));
    return [...named].filter((id) => id && this.spans(id, "present").length).sort((a, b) => a - b);
  }

  /** Where an id is "present", or has "doubts", as [first, last, reason]. */
  spans(id, kind) {
    return this.tracks.flatMap((track) =>
      track.becomes
        .filter(([, , becomes]) => becomes === id)
        .flatMap(([from, to]) =>
          track[kind].map(([first, last, why]) => [Math.max(first, from), Math.min(last, to), why]),
        )
        .filter(([first, last]) => first <= last),
    );
  }

  doubt(id, frame) {
    return within(this.spans(id, "doubts"), frame);
  }

  hasTrack(id) {
    return this.tracks.some((track) => track.id === id);
  }

  /** Clicks come before the edits, so they name a track. Undefined where the id was dropped or merged away. */
  trackOf(id, frame) {
    if (!this.hasTrack(id)) return id;
    const own = this.tracks.filter((track) => within(track.becomes, frame) === id);
    return (own.find((track) => within(track.present, frame)) ?? own[0])?.id;
  }

  idOf(trackId, frame) {
    const track = this.tracks.find(({ id }) => id === trackId);
    return track ? within(track.becomes, frame) : trackId;
  }

  name(id) {
    return id in this.props ? `Prop ${id}` : `Person ${id}`;
  }

  colour(id) {
    return this.palette[(id - 1) % this.palette.length];
  }
}
