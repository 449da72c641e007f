import { annotations, anything, choice, integer, labels, listOf, object, objects, text, texts } from './schema';

const templateFields = { 'name namespace': text, labels, annotations, finalizers: texts };

/** All that ARC's CRDs keep of a template's metadata. */
export const templateMetadata = object(templateFields);

export const objectMetadata = object({
  ...templateFields,
  'generateName uid resourceVersion selfLink creationTimestamp deletionTimestamp': text,
  'generation deletionGracePeriodSeconds': integer,
  'ownerReferences managedFields': listOf(anything),
});

export const labelSelector = object({
  matchLabels: labels,
  matchExpressions: objects({ 'key!': text, 'operator!': choice('In NotIn Exists DoesNotExist'), values: texts }),
});

export const reference = object({ name: text });
