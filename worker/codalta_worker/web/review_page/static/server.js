// The server renders everything. This sends it a form and parses what comes back.

const PATIENCE_MS = 60_000;

export const byId = (id) => document.getElementById(id);
export const work = () => byId("work");

export function warn(message, tone = "bad") {
  byId("alert").className = `notice ${tone}`;
  byId("alert").textContent = message;
}

export async function post(address, fields) {
  const body = new URLSearchParams({ ...fields, csrf: work().dataset.csrf });
  try {
    const response = await fetch(address, { method: "POST", body, signal: AbortSignal.timeout(PATIENCE_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const problem = page.getElementById("problem")?.textContent ?? `El servidor responde con un error ${response.status}.`;
    const advice = response.status === 401 ? " Vuelva a cargar la página." : "";
    return { page, problem: response.ok ? null : problem + advice };
  } catch {
    return { page: null, problem: "No hay conexión con el servidor. Vuelva a cargar la página para ver qué se ha guardado." };
  }
}
