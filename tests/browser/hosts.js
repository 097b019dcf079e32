// Three unlike catalogue sites, and records that are hard to lay out.
import { NONCE } from "./support.js";

const toStyle = (css) => `<style nonce="${NONCE}">${css}</style>`;

/** Each takes the widget's snippets, and returns a page. */
export const HOSTS = {
  // A narrow column, with the kind of rules for elements that older catalogues have.
  sidebar: (snippets) => `${toStyle(`
    body { margin: 0; font: 14px/1.4 Verdana, sans-serif; color: #333 } h1, h2 { color: #505050 } h2 { font-size: 2em; border-bottom: 1px solid }
    a { color: #0a5d8f } main ul li { list-style: square; margin: 0.5em } ul { padding-left: 2em } img { max-width: 100%; height: auto }
    button { background: #eee; padding: 1em } .columns { display: flex; flex-wrap: wrap; gap: 24px; padding: 16px }
    article { flex: 99 1 300px } .side { flex: 1 0 240px; min-width: 0 }`)}
    <div class="columns"><article><h1>Tides. Vol. 2</h1><p>A catalogue with a sidebar.</p></article><div class="side">${snippets}</div></div>`,
  dark: (snippets) => `${toStyle(`
    body { margin: 0; padding: 16px; background: #16181d; color: #e6e6e6; font: 17px/1.5 Georgia, serif } a { color: #9ecbff }
    main { max-width: 1180px; margin: auto }`)}<h1>Tides. Vol. 2</h1>${snippets}`,
  arabic: (snippets) => `${toStyle(`
    body { margin: 0; padding: 16px; background: #fbfaf5; font: 16px/1.6 sans-serif } a { color: #0b6b4f } .alsoviewed { --alsoviewed-accent: #0b6b4f }
    main { max-width: 760px; margin: auto }`)}<div dir="rtl"><h1>المد والجزر</h1>${snippets.replaceAll("<script ", '<script data-lang="ar" ')}</div>`,
};

const toCover = (width, height, colour) => (response) =>
  response.writeHead(200, { "content-type": "image/svg+xml" }).end(
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}"><rect width="100%" height="100%" fill="${colour}"/>
     <circle cx="50%" cy="60%" r="25%" fill="#fff6"/><rect x="15%" y="12%" width="70%" height="6%" fill="#fffc"/></svg>`,
  );

/** Gives `v2` two tested entries and many similar titles, and a series, another edition and a shelf. */
export async function seedRecords(environment) {
  const images = { tall: toCover(200, 300, "#b5482a"), square: toCover(300, 300, "#2a7f9e"), pixel: toCover(1, 1, "#000") };
  for (const [name, respond] of Object.entries(images)) environment.images.set(`/${name}.svg`, respond);
  await environment.seedLists(["v2", "nights", "long"]);
  const records = [
    ["nights", "ألف ليلة وليلة : حكايات مختارة من التراث", "محفوظ، نجيب، 1911-2006", "missing"],
    ["long", "A very long title that goes on about the tides, the moon and the harbours of the northern seas : with maps", "Le Guin, Ursula K., 1929-2018", "tall"],
    ["word", "Donaudampfschifffahrtsgesellschaftskapitänspatent", "Arakawa, Hiromu, 1973-", "pixel"],
    ["japanese", "海辺のカフカ", "村上, 春樹", "square"],
    ...["Knots", "Harbours", "Lighthouses", "Currents", "Charts", "Storms"].map((title, index) => [title, title, `Pim${"abcdef"[index]}, Bo`, index % 2 ? "tall" : null]),
    ...[1, 2, 3, 4, 5, 6, 7, 8].map((number) => [`v${number}`, `Tides. Vol. ${number}`, "Ode, Ann", number % 3 ? "tall" : null]),
    ["v2-audio", "Tides. Vol. 2", "Ode, Ann", "square"],
  ];
  const toRecord = ([document_id, title, author, cover], index) => ({
    document_id,
    title,
    author,
    cover_url: cover && `${environment.site}/${cover}.svg`,
    subjects: ["Sailing"],
    format: document_id.endsWith("audio") ? "audiobook" : "book",
    language: "fre",
    year: 2000 + index,
    class_mark: `797.1${(index + 10) % 19}`,
    added: new Date().toISOString().slice(0, 10),
  });
  await environment.api("documents", records.map(toRecord));
  await environment.api("recompute", {});
}
