/** Kubernetes' version skew policy lets a kubelet be this many minor versions older than the API server, and none newer. */
const MAX_MINORS_BEHIND = 3;
const MAX_MINORS_BEHIND_BEFORE_1_25 = 2;

/** Why a kubelet may not run against an API server. Undefined if it may, or if a version cannot be read. */
export function versionSkew(kubelet: string | undefined, server: string | undefined): string | undefined {
  const [own, servers] = [minorOf(kubelet), minorOf(server)];
  if (own === undefined || servers === undefined) return undefined;
  const allowed = own < 25 ? MAX_MINORS_BEHIND_BEFORE_1_25 : MAX_MINORS_BEHIND;
  if (own > servers) return `its kubelet (${kubelet}) is newer than the API server (${server})`;
  if (servers - own <= allowed) return undefined;
  return `its kubelet (${kubelet}) is more than ${allowed} minor versions older than the API server (${server})`;
}

function minorOf(version: string | undefined): number | undefined {
  const minor = /^v?1\.(\d+)/.exec(version ?? '')?.[1];
  return minor === undefined ? undefined : Number(minor);
}
