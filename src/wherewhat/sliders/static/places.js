// Where each control acts: a square grid of root-mean-square pixel changes, from 0 to 1.

const MOST_AT_A_PLACE = 8;
const SHORTLIST = 16;
const LEAST_SHARE_OF_BEST = 0.07;
const LEAST_CHANGE = 0.005;
// A control that acts evenly everywhere is listed only where no local one stands out.
const GLOBAL_WEIGHT = 0.1;
// The standard deviation of the spot that a finger or pointer means, as a share of the picture.
const REACH = 0.04;
// In a model that orders its own codes, the later ones mostly hold detail.
const HALF_WEIGHT_AT_CODE = 12;

export class Places {
  #previews;
  #across;
  #drawsQuickly;
  #ownOrder;
  #typical = new Map();

  constructor(model, previews, drawsQuickly) {
    this.#drawsQuickly = drawsQuickly;
    this.#ownOrder = model.photographic;
    this.#previews = previews;
    this.#across = model.cells_across;
    for (const { code, place } of model.codes.filter((entry) => entry.place)) {
      this.#typical.set(code, Float32Array.from(atob(place.levels), (level) => (level.charCodeAt() / 255) * place.peak));
    }
  }

  /** In the present picture. */
  async mapOf(control) {
    const [present, ends] = await Promise.all([this.#previews.present(), this.#previews.endsOf(control)]);
    const [now, low, high] = await Promise.all([present, ...ends].map((url) => this.#pixels(url)));
    // Each end against the present, since the two ends of a hue or an angle look alike.
    return Float32Array.from({ length: this.#across ** 2 }, (_, cell) => {
      let sum = 0;
      for (let i = 4 * cell; i < 4 * cell + 3; i++) sum += (low[i] - now[i]) ** 2 + (high[i] - now[i]) ** 2;
      return Math.sqrt(sum / 6) / 255;
    });
  }

  /** The few of `controls` that act at a place, the best first. */
  async controlsAt(place, controls) {
    // Many codes take too long to draw, so maps that were measured over samples pick among them.
    const likely = await this.#ranked(place, controls, (control) => this.#typical.get(control) ?? this.mapOf(control));
    const found = this.#drawsQuickly ? await this.#ranked(place, likely.slice(0, SHORTLIST), (control) => this.mapOf(control)) : likely;
    return found.slice(0, MOST_AT_A_PLACE);
  }

  /** By the change there, times how far that exceeds the change overall: or else brightness would always win. */
  async #ranked([x, y], controls, mapOf) {
    const across = this.#across;
    const weights = Float32Array.from({ length: across ** 2 }, (_, cell) => {
      const [dx, dy] = [((cell % across) + 0.5) / across - x, (Math.floor(cell / across) + 0.5) / across - y];
      return Math.exp(-(dx * dx + dy * dy) / (2 * REACH ** 2));
    });
    const total = weights.reduce((sum, weight) => sum + weight);
    const scored = await Promise.all(controls.map(async (control) => {
      const map = await mapOf(control);
      const here = Math.sqrt(map.reduce((sum, change, cell) => sum + weights[cell] * change ** 2, 0) / total);
      const overall = Math.sqrt(map.reduce((sum, change) => sum + change ** 2, 0) / map.length);
      const excess = Math.max(here / overall - 1, (GLOBAL_WEIGHT * here) / overall);
      const lateness = this.#ownOrder && Number.isInteger(control) ? control / HALF_WEIGHT_AT_CODE : 0;
      return { control, score: here < LEAST_CHANGE ? 0 : (here * excess) / (1 + lateness) };
    }));
    const least = LEAST_SHARE_OF_BEST * Math.max(...scored.map(({ score }) => score));
    return scored.filter(({ score }) => score > least).sort((a, b) => b.score - a.score).map(({ control }) => control);
  }

  async #pixels(url) {
    const image = Object.assign(new Image(), { src: url });
    await image.decode();
    const context = new OffscreenCanvas(this.#across, this.#across).getContext("2d", { willReadFrequently: true });
    context.imageSmoothingQuality = "high";
    context.drawImage(image, 0, 0, this.#across, this.#across);
    return context.getImageData(0, 0, this.#across, this.#across).data;
  }
}
