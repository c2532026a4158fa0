/** Well above what the engine passes to a model. Past it, the browser would stall on a request that is then refused. */
const MOST_BYTES = 45 * 2 ** 20;

/** Browsers give these no type, or one that models do not take, though they are plain text. */
const TEXT_FILE = /\.(txt|md|log|jsonl?|ya?ml|toml|ini|conf|tf|sh|py|[jt]sx?|go|rs|java|sql|diff|patch)$/i;

export interface Attachment {
  name: string;
  mime_type: string;
  data: string;
}

function encode(file: File): Promise<Attachment> {
  const { name, type } = file;
  const mime_type = TEXT_FILE.test(name) ? "text/plain" : type || "application/octet-stream";
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name, mime_type, data: String(reader.result).replace(/^[^,]*,?/, "") });
    reader.onerror = () => reject(new Error(`${name} could not be read. Attach it again.`));
    reader.readAsDataURL(file);
  });
}

export async function encodeFiles(files: File[]): Promise<Attachment[]> {
  if (files.reduce((total, { size }) => total + size, 0) > MOST_BYTES) {
    throw new Error(`The attached files are larger than ${MOST_BYTES / 2 ** 20} MB together.`);
  }
  return Promise.all(files.map(encode));
}
