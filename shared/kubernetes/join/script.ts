import { posix } from 'node:path';
import { stringify } from 'yaml';

/** How one installer joins a node. Only `configuration` may hold what a user wrote. */
export interface Installer {
  readonly configurationPath: string;
  readonly configuration: object;
  readonly commands: readonly string[];
  /** A file that exists once the node has joined. */
  readonly credentialsPath: string;
}

/**
 * Three of its lines are for Flatcar. That runs user data on every boot, starts each script as a unit without waiting
 * for the one before, and keeps added programs in /opt/bin, since /usr is read-only.
 */
export function joinScript({ configurationPath, configuration, commands, credentialsPath }: Installer): string {
  return `#!/bin/sh
set -e
if [ -e ${credentialsPath} ]; then echo 'This node has joined already.'; exit; fi
while systemctl list-units --state=running --no-legend 'coreos-cloudinit-*' | grep -qvF "\${0##*/}"; do sleep 1; done
export PATH="$PATH:/opt/bin"
mkdir -p ${posix.dirname(configurationPath)}
(umask 077 && cat >${configurationPath}) <<'END'
${inertYaml(configuration)}END
${commands.join('\n')}
`;
}

/**
 * Every value is quoted, on one line and in ASCII, so none can break out of the script. Dollar signs are escaped too,
 * because Flatcar replaces words such as `$private_ipv4` anywhere in user data.
 */
export function inertYaml(value: object): string {
  return stringify(value, {
    defaultStringType: 'QUOTE_DOUBLE',
    defaultKeyType: 'PLAIN',
    doubleQuotedAsJSON: true,
    lineWidth: 0,
  }).replace(/[^\n -~]|\$/gu, (character) => `\\U${character.codePointAt(0)?.toString(16).padStart(8, '0')}`);
}
