import type { AwsIdentity } from '../client/index.ts';

/** What the command gives each AWS SDK client. */
export interface AwsSettings {
  readonly region: string;
  readonly credentials: () => Promise<AwsIdentity>;
  readonly requestHandler: { connectionTimeout: number; socketTimeout: number };
}
