// A drawing is { width, height, shapes }. A shape is an SVG element's tag and attributes, so that
// one description serves the screen, a PNG and an SVG.

const FONT = "Helvetica, Arial, sans-serif";
const FONT_SIZE = 13;
const PAPER = { ink: "#171a21", rule: "#dfe2e8" };
const PRINT_SCALE = 3;
const images = new Map();

const rect = (x, y, width, height, fill) => ({ tag: "rect", x, y, width, height, fill });
const picture = (x, y, width, height, href) => ({ tag: "image", x, y, width, height, href });
const caption = (x, y, text, fill, anchor = "middle", angle = 0) => ({ tag: "text", x, y, text, fill, anchor, angle });

function imageOf(href) {
  if (!images.has(href)) images.set(href, make("img", { src: href }));
  return images.get(href);
}

const imagesOf = ({ shapes }) => shapes.filter((shape) => shape.href).map((shape) => imageOf(shape.href));

/** The height of a picture that is this wide. */
function heightFor(width) {
  const [wide, high] = getComputedStyle(document.body).getPropertyValue("--aspect").split("/").map(Number);
  return (width * high) / wide;
}

const ruler = Object.assign(make("canvas").getContext("2d"), { font: `${FONT_SIZE}px ${FONT}` });
const widthOf = (text) => ruler.measureText(text).width;

function shortened(text, room) {
  if (widthOf(text) <= room) return text;
  const letters = [...text];
  while (letters.length && widthOf(`${letters.join("")}…`) > room) letters.pop();
  return `${letters.join("")}…`;
}

function paint(canvas, { width, height, shapes }, scale) {
  [canvas.width, canvas.height] = [width * scale, height * scale];
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  Object.assign(pen, { font: ruler.font, lineWidth: 2, imageSmoothingQuality: "high" });
  for (const shape of shapes) {
    Object.assign(pen, { fillStyle: shape.fill, strokeStyle: shape.stroke, globalAlpha: shape.opacity ?? 1 });
    if (shape.tag === "rect") pen.fillRect(shape.x, shape.y, shape.width, shape.height);
    else if (shape.tag === "image") pen.drawImage(imageOf(shape.href), shape.x, shape.y, shape.width, shape.height);
    else if (shape.tag === "circle") {
      pen.beginPath();
      pen.arc(shape.cx, shape.cy, shape.r, 0, 2 * Math.PI);
      if (shape.stroke) pen.stroke();
      else pen.fill();
    } else {
      pen.save();
      pen.translate(shape.x, shape.y);
      pen.rotate((shape.angle * Math.PI) / 180);
      pen.textAlign = shape.anchor === "middle" ? "center" : shape.anchor;
      pen.fillText(shape.text, 0, 0);
      pen.restore();
    }
  }
}

const onWhite = ({ width, height, shapes }) => ({ width, height, shapes: [rect(0, 0, width, height, "#fff"), ...shapes] });

async function savePng(drawing, name) {
  await Promise.all(imagesOf(drawing).map((image) => image.decode()));
  const canvas = make("canvas");
  paint(canvas, onWhite(drawing), PRINT_SCALE);
  canvas.toBlob((blob) => download(blob, `${name}.png`));
}

async function saveSvg(drawing, name) {
  function element(tag, attributes) {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [key, value] of Object.entries(attributes)) {
      made.setAttribute(key, typeof value === "number" ? Number(value.toFixed(2)) : value);
    }
    return made;
  }
  await Promise.all(imagesOf(drawing).map((image) => image.decode()));
  const { width, height, shapes } = onWhite(drawing);
  const svg = element("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT, "font-size": FONT_SIZE });
  for (const { tag, text, anchor, angle, href, ...attributes } of shapes) {
    const shape = svg.appendChild(element(tag, attributes));
    if (tag === "text") {
      shape.setAttribute("text-anchor", anchor);
      if (angle) shape.setAttribute("transform", `rotate(${angle} ${attributes.x} ${attributes.y})`);
      shape.textContent = text.replace(/\p{Cc}/gu, " "); // XML allows no control characters
    } else if (tag === "image") {
      // Drawing programs read neither WebP nor a plain href.
      const [canvas, image] = [make("canvas"), imageOf(href)];
      const size = { width: image.naturalWidth, height: image.naturalHeight };
      paint(canvas, { ...size, shapes: [picture(0, 0, size.width, size.height, href)] }, 1);
      shape.setAttributeNS("http://www.w3.org/1999/xlink", "xlink:href", canvas.toDataURL());
      shape.setAttribute("preserveAspectRatio", "none");
    }
  }
  download(new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" }), `${name}.svg`);
}

/** A button that saves the pictures now in a gallery as a sheet, under a title. */
function sheetButton(gallery, columns, name, getTitle) {
  const button = make("button", {}, "Save PNG");
  button.onclick = () => {
    const stacks = [...gallery.querySelectorAll("figure")].map((one) => [...one.querySelectorAll("img")]);
    const [side, gap, top] = [64 / Math.max(heightFor(1), 1), 3, 24];
    const [across, down] = [side + gap, heightFor(side) + gap];
    const rowHeight = stacks[0].length * (down + gap) - gap;
    const width = Math.min(stacks.length, columns) * across + gap;
    const shapes = stacks.flatMap((stack, at) =>
      stack.map(({ src }, level) => {
        const y = top + Math.floor(at / columns) * rowHeight + level * down;
        return picture(gap + (at % columns) * across, y, side, heightFor(side), src);
      }),
    );
    shapes.push(caption(gap, 16, shortened(getTitle(), width - 2 * gap), PAPER.ink, "start"));
    savePng({ width, height: top + Math.ceil(stacks.length / columns) * rowHeight, shapes }, name);
  };
  return button;
}
