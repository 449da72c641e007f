// Server-side apply removes a field only when its one owner stops setting it. So whatever Helm set, and the new
// manifests do not, would stay for ever. Here Helm's entries in `managedFields` become the new manager's.
import { mergeValues } from './arc/values';
import type { Field } from './manifest/field';
import type { ManifestObject } from './manifest/object';

/** Helm itself, Flux, and Terraform's provider. */
export const isHelmManager = (name: string) => /^(helm|helm-controller|terraform-provider-helm.*)$/i.test(name);

/** The object with the old managers' fields given to the new one, or undefined if they own none. */
export function handedOver(
  object: ManifestObject,
  isOld: (manager: string) => boolean,
  manager: string,
): object | undefined {
  const entries = object.metadata.get('managedFields').items;
  const onObject = (entry: Field) => !entry.get('subresource').isSet;
  const isOurs = (entry: Field) =>
    onObject(entry) && entry.get('manager').text === manager && entry.get('operation').text === 'Apply';
  const old = entries.filter((entry) => onObject(entry) && !isOurs(entry) && isOld(entry.get('manager').text ?? ''));
  if (old.length === 0) return undefined;

  // Labels and annotations get no owner, and so stay. Some builds of ARC stop reconciling a scale set that loses a
  // label, and an annotation is all that lets ARC release the Secret that the chart made.
  const withoutMaps = (entry: Field) => {
    const fields = entry.get('fieldsV1');
    const finalizers = fields.get('f:metadata', 'f:finalizers');
    const body = fields.members.filter(({ key }) => key !== 'f:metadata');
    return {
      ...Object.fromEntries(body.map(({ key, value }) => [String(key), value])),
      ...(finalizers.isSet && { 'f:metadata': { 'f:finalizers': finalizers.value } }),
    };
  };
  const fieldsV1 = mergeValues([
    ...old.map(withoutMaps),
    ...entries.filter(isOurs).map((entry) => entry.get('fieldsV1').value),
  ]);
  const ours = {
    manager,
    operation: 'Apply',
    apiVersion: object.apiVersion,
    time: old[0]?.get('time').value,
    fieldsType: 'FieldsV1',
    fieldsV1,
  };
  const others = entries.filter((entry) => !old.includes(entry) && !isOurs(entry)).map(({ value }) => value);
  return mergeValues([object.value, { metadata: { managedFields: [ours, ...others] } }]);
}
