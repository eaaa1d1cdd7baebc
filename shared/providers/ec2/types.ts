import * as z from 'zod';
import type { MachineScope } from '../driver.ts';
import type { Credentials } from './credentials.ts';
import type { Template } from './template.ts';

export const imageSchema = z.object({
  id: z.string(),
  architecture: z.string(),
  rootDevice: z.string(),
  /** The size of each EBS volume that the image brings, by device. */
  volumeSizesGb: z.record(z.string(), z.number()),
  /** The devices whose volumes it marks as kept. */
  kept: z.array(z.string()).optional(),
});
export type Image = z.infer<typeof imageSchema>;

export const subnetSchema = z.object({
  id: z.string(),
  vpcId: z.string(),
  zone: z.string(),
  cidrs: z.array(z.string()),
});
export type Subnet = z.infer<typeof subnetSchema>;

const partSchema = z.looseObject({ DeleteOnTermination: z.boolean().optional() });

/** Its volumes and interfaces are kept whole, because a launch that changes one field has to repeat the rest. */
export const launchTemplateSchema = z.object({
  id: z.string(),
  version: z.number(),
  imageId: z.string().optional(),
  instanceType: z.string().optional(),
  /** Whether it names security groups for the instance, rather than for an interface. */
  hasGroups: z.boolean().optional(),
  isSpot: z.boolean().optional(),
  hasUserData: z.boolean().optional(),
  mappings: z.array(z.looseObject({ DeviceName: z.string(), Ebs: partSchema.optional() })),
  interfaces: z.array(
    partSchema.extend({ DeviceIndex: z.number().optional(), NetworkCardIndex: z.number().optional() }),
  ),
});
export type LaunchTemplate = z.infer<typeof launchTemplateSchema>;

/** With the template, all that a launch depends on. Nothing in it can move, so a repeated launch is the same. */
export const resolvedSchema = z.object({
  instanceType: z.string(),
  image: imageSchema,
  subnet: subnetSchema,
  securityGroupIds: z.array(z.string()).optional(),
  keyName: z.string().optional(),
  launchTemplate: launchTemplateSchema.optional(),
});
export type Resolved = z.infer<typeof resolvedSchema>;

export const handleSchema = z.object({
  instanceId: z.string().optional(),
  /** The interfaces whose source/destination check is still to be turned off. */
  checking: z.array(z.string()).optional(),
  /** EC2 has accepted the termination. */
  terminating: z.literal(true).optional(),
});
export type Handle = z.infer<typeof handleSchema>;

export interface Ec2Types {
  readonly credentials: Credentials;
  readonly template: Template;
  readonly resolved: Resolved;
  readonly handle: Handle;
}

export type Machine = MachineScope<Ec2Types>;
