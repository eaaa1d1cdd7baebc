import type { GeneratedBootstrap } from '../../domain/bootstrap.ts';
import { parseIgnition } from '../../domain/ignition.ts';
import { normalizeText } from '../../domain/text.ts';
import { withJoinUnit } from './ignition.ts';
import { agentInstaller } from './k3s.ts';
import { kubeadmInstaller } from './kubeadm.ts';
import { withJoinPart } from './multipart.ts';
import type { Registration } from './registration.ts';
import { type Installer, joinScript } from './script.ts';

export interface JoinRequest extends Registration {
  readonly bootstrap: GeneratedBootstrap;
  /** The user's own, with its placeholders filled in. */
  readonly userData: string | undefined;
}

/**
 * The user data that joins a machine, the same for the same request. The join is always a script. A cloud-config
 * would replace the `runcmd` of the image or the cloud, and Flatcar has no `runcmd` at all.
 * Throws an `InputError` for user data that cannot run beside it.
 */
export function joinUserData(request: JoinRequest): string {
  const script = joinScript(installerFor(request));
  const own = normalizeText(request.userData ?? '').trimStart();
  const ignition = parseIgnition(own);
  return ignition ? withJoinUnit(ignition, script) : withJoinPart(own, script);
}

export function installerFor({ bootstrap, ...registration }: JoinRequest): Installer {
  return bootstrap.type === 'kubeadm'
    ? kubeadmInstaller(bootstrap, registration)
    : agentInstaller(bootstrap, registration);
}
