import { Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { AttributeType, BillingMode, Table, TableEncryption } from 'aws-cdk-lib/aws-dynamodb';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { type FunctionName, TABLE_KEYS, TIMEOUT_SECONDS } from '../shared/domain/deployment.ts';
import type { PoolwrightProps } from './props.ts';

/** It outlives the stack, since it is the only record of which VMs are the installation's. */
export function addTable(scope: Construct, { encryptionKey, deletionProtection = true }: PoolwrightProps): Table {
  return new Table(scope, 'Table', {
    partitionKey: { name: TABLE_KEYS.partition, type: AttributeType.STRING },
    sortKey: { name: TABLE_KEYS.sort, type: AttributeType.STRING },
    timeToLiveAttribute: TABLE_KEYS.timeToLive,
    billingMode: BillingMode.PAY_PER_REQUEST,
    pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
    deletionProtection,
    // A rollback that tried to delete a protected table would itself fail.
    removalPolicy: deletionProtection ? RemovalPolicy.RETAIN : RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
    ...(encryptionKey && { encryption: TableEncryption.CUSTOMER_MANAGED, encryptionKey }),
  });
}

export function addQueue(scope: Construct, id: string, consumer: FunctionName, props: PoolwrightProps): Queue {
  const protection = {
    enforceSSL: true,
    encryption: props.encryptionKey ? QueueEncryption.KMS : QueueEncryption.SQS_MANAGED,
    encryptionMasterKey: props.encryptionKey,
  };
  const deadLetters = new Queue(scope, `${id}DeadLetters`, { ...protection, retentionPeriod: Duration.days(14) });
  return new Queue(scope, id, {
    ...protection,
    // Both figures are Lambda's advice, and leave room for throttled invocations.
    visibilityTimeout: Duration.seconds(6 * TIMEOUT_SECONDS[consumer]),
    deadLetterQueue: { queue: deadLetters, maxReceiveCount: 5 },
  });
}

/** Under `/aws/vendedlogs/`, AWS's services can write without each group using up the account's log policy. */
export function addLogGroup(scope: Construct, name: string, { logRetention }: PoolwrightProps): LogGroup {
  return new LogGroup(scope, 'Logs', {
    logGroupName: `/aws/vendedlogs/poolwright/${Stack.of(scope).stackName}/${name}`,
    retention: logRetention ?? RetentionDays.ONE_MONTH,
    removalPolicy: RemovalPolicy.DESTROY,
  });
}
