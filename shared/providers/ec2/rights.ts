/** The IAM actions that the driver calls, grouped by how a policy can confine them. */
export const EC2_RIGHTS = {
  /** These take no resource but `*`. */
  read: [
    'ec2:DescribeImages',
    'ec2:DescribeInstances',
    'ec2:DescribeInstanceTypes',
    'ec2:DescribeKeyPairs',
    'ec2:DescribeLaunchTemplateVersions',
    'ec2:DescribeSecurityGroups',
    'ec2:DescribeSubnets',
  ],
  launch: ['ec2:RunInstances'],
  /** Only as part of a launch: `ec2:CreateAction` is `RunInstances`. */
  tagAtLaunch: ['ec2:CreateTags'],
  /** Only on resources that carry the installation's mark. */
  owned: ['ec2:ModifyNetworkInterfaceAttribute', 'ec2:TerminateInstances'],
  /** Only on instances that carry the installation's mark. */
  console: ['ec2:GetConsoleOutput'],
  /** Only on the roles of the instance profiles that templates name. */
  passRole: ['iam:PassRole'],
  /** Only on the roles that credentials name. */
  assumeRole: ['sts:AssumeRole'],
  /** Granted to everyone, whatever a policy says. */
  implicit: ['sts:GetCallerIdentity'],
} as const;

export const EC2_ACTIONS: readonly string[] = Object.values(EC2_RIGHTS).flat();
