import { STARTUP_TAINT } from '../../../shared/domain/node.ts';
import { isVm, type LedgerEntry, type LedgerVm } from '../ledger.ts';
import type { SimulatedCloud } from '../simulated-cloud.ts';
import type { GuestImage } from './guest-boot.ts';
import { type JoinInstructions, obstacleTo, readJoinInstructions } from './join-instructions.ts';
import { after, isReady, type LedgerNode } from './ledger.ts';
import type { ClusterSimulator } from './simulator.ts';

export interface KubeletSettings {
  image: GuestImage;
  /** From the end of the boot to the registration. */
  joinSeconds: number;
  /** Counts `joinSeconds` from the VM's creation, so that a node can join while the cloud still builds its VM. */
  joinsEarly: boolean;
  neverJoins: (vm: LedgerVm) => boolean;
  /** False for nodes that log in by other means, as on EKS. */
  needsToken: boolean;
  /** `address` names a node as EC2 does: `ip-10-0-0-5.ec2.internal`. */
  nodeName: 'userData' | 'address';
  /** From the registration until the node has its provider id; `Infinity` for never. */
  providerIdSeconds: number;
  omitsStartupTaint: boolean;
  /** From the kubelet's start until the node is Ready; `Infinity` for never. */
  readySeconds: number;
}

const DEFAULT_SETTINGS: KubeletSettings = {
  image: 'cloud-init',
  joinSeconds: 30,
  joinsEarly: false,
  neverJoins: () => false,
  needsToken: true,
  nodeName: 'userData',
  providerIdSeconds: 0,
  omitsStartupTaint: false,
  readySeconds: 5,
};

export interface Kubelets {
  /** May be changed at any time. */
  readonly settings: KubeletSettings;
}

/** Runs a kubelet on each VM that the cloud makes from now on. */
export function runKubelets(
  cloud: Pick<SimulatedCloud, 'ledger'>,
  cluster: ClusterSimulator,
  overrides: Partial<KubeletSettings> = {},
): Kubelets {
  const settings = { ...DEFAULT_SETTINGS, ...overrides };
  const kubelets = new WeakMap<LedgerVm, Kubelet>();
  cloud.ledger.on('change', (entry: LedgerEntry) => {
    if (!isVm(entry) || entry.planted) return;
    const kubelet = kubelets.get(entry) ?? new Kubelet(entry, cluster, settings);
    kubelets.set(entry, kubelet);
    kubelet.followVm();
  });
  return { settings };
}

class Kubelet {
  readonly #vm: LedgerVm;
  readonly #cluster: ClusterSimulator;
  readonly #settings: KubeletSettings;
  #isOn = false;
  /** Tells the timers of one stretch of power from those of the one before. */
  #switches = 0;
  #node: LedgerNode | undefined;

  constructor(vm: LedgerVm, cluster: ClusterSimulator, settings: KubeletSettings) {
    this.#vm = vm;
    this.#cluster = cluster;
    this.#settings = settings;
  }

  followVm(): void {
    const { state } = this.#vm;
    const isOn = state === 'running' || (state === 'booting' && (this.#isOn || this.#settings.joinsEarly));
    if (isOn === this.#isOn) return;
    this.#isOn = isOn;
    this.#switches++;

    if (!isOn) this.#report('Unknown');
    else if (this.#node) this.#start(readJoinInstructions(this.#vm.userData ?? '', this.#settings.image));
    else this.#whileOn(this.#settings.joinSeconds, () => this.#join());
  }

  #join(): void {
    const instructions = readJoinInstructions(this.#vm.userData ?? '', this.#settings.image);
    const { token } = instructions;
    const { needsToken, neverJoins } = this.#settings;
    if (neverJoins(this.#vm) || (needsToken && token === undefined)) return;

    const namesake = this.#cluster.ledger.node(this.#nameFrom(instructions));
    const obstacle = obstacleTo(instructions);
    if (obstacle) this.#refuse(obstacle);
    else if (token !== undefined && !this.#cluster.acceptsToken(token)) this.#refuse('the token is not valid');
    else if (namesake && isReady(namesake)) this.#refuse('a Ready node has its name');
    else this.#start(instructions);
  }

  /** Like a real kubelet, it moves into a Node that already has its name, and leaves the taints and id as they are. */
  #start(instructions: JoinInstructions): void {
    const name = this.#nameFrom(instructions);
    this.#node = this.#cluster.ledger.node(name) ?? this.#register(name, instructions);
    this.#whileOn(this.#settings.readySeconds, () => this.#report('True'));
  }

  #register(name: string, { labels, taints }: JoinInstructions): LedgerNode {
    const { omitsStartupTaint, providerIdSeconds } = this.#settings;
    const { id: vmId, providerId } = this.#vm;
    const node = this.#cluster.registerNode({
      name,
      vmId,
      labels,
      taints: taints.filter(({ key }) => !omitsStartupTaint || key !== STARTUP_TAINT.key),
      providerId: providerIdSeconds === 0 ? providerId : undefined,
    });
    if (!node.providerId) after(providerIdSeconds, () => this.#cluster.ledger.nodeStore.update(node, { providerId }));
    return node;
  }

  #nameFrom({ nodeName }: JoinInstructions): string {
    const [address] = this.#vm.addresses;
    if (this.#settings.nodeName === 'address' && address) return `ip-${address.replace(/[.:]/g, '-')}.ec2.internal`;
    return nodeName ?? this.#vm.name;
  }

  #report(status: 'True' | 'Unknown'): void {
    if (this.#node && this.#node.deletedAt === undefined)
      this.#cluster.setConditions(this.#node.name, { Ready: status });
  }

  #refuse(reason: string): void {
    this.#cluster.ledger.refusedJoins.push({ vmId: this.#vm.id, at: Date.now(), reason });
  }

  #whileOn(seconds: number, work: () => void): void {
    const switches = this.#switches;
    after(seconds, () => switches === this.#switches && work());
  }
}
