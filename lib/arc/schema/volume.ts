import { amounts, downwardFields, pullPolicy } from './container';
import { labelSelector, reference, templateMetadata } from './meta';
import {
  choice,
  dnsLabel,
  flag,
  formatted,
  integer,
  listOf,
  object,
  objects,
  quantity,
  text,
  textMap,
  texts,
} from './schema';

export const accessModes = listOf(choice('ReadWriteOnce ReadWriteOncePod ReadWriteMany ReadOnlyMany'));
export const claimResources = object({ 'limits requests': amounts });

export const claimSpec = object({
  accessModes,
  resources: claimResources,
  storageClassName: formatted('object-name'),
  'volumeAttributesClassName volumeName': text,
  volumeMode: choice('Filesystem Block'),
  selector: labelSelector,
  dataSource: object({ 'apiGroup kind! name!': text }),
  dataSourceRef: object({ 'apiGroup kind! name! namespace': text }),
});

const keys = { items: objects({ 'key! path!': text, mode: integer }), optional: flag };
const downwardItems = objects({ ...downwardFields, 'path!': text, mode: integer });
const disk = { fsType: text, readOnly: flag };
const guardedDisk = { ...disk, secretRef: reference };

const projection = object({
  'configMap secret': object({ ...keys, name: text }),
  downwardAPI: object({ items: downwardItems }),
  serviceAccountToken: object({ 'audience path!': text, expirationSeconds: integer }),
  clusterTrustBundle: object({ 'name path! signerName': text, labelSelector, optional: flag }),
  podCertificate: object({
    'certificateChainPath credentialBundlePath keyPath keyType! signerName!': text,
    maxExpirationSeconds: integer,
    userAnnotations: textMap,
  }),
});

export const volumes = objects({
  'name!': dnsLabel,
  configMap: object({ ...keys, name: text, defaultMode: integer }),
  csi: object({ ...disk, 'driver!': text, nodePublishSecretRef: reference, volumeAttributes: textMap }),
  downwardAPI: object({ items: downwardItems, defaultMode: integer }),
  emptyDir: object({ medium: text, sizeLimit: quantity }),
  ephemeral: object({ volumeClaimTemplate: object({ metadata: templateMetadata, 'spec!': claimSpec }) }),
  hostPath: object({
    'path!': text,
    type: choice('Directory DirectoryOrCreate File FileOrCreate Socket CharDevice BlockDevice'),
  }),
  image: object({ reference: text, pullPolicy }),
  nfs: object({ 'path! server!': text, readOnly: flag }),
  persistentVolumeClaim: object({ 'claimName!': text, readOnly: flag }),
  projected: object({ sources: listOf(projection), defaultMode: integer }),
  secret: object({ ...keys, secretName: text, defaultMode: integer }),

  // The drivers that are built into Kubernetes.
  awsElasticBlockStore: object({ ...disk, 'volumeID!': text, partition: integer }),
  azureDisk: object({ ...disk, 'cachingMode diskName! diskURI! kind': text }),
  azureFile: object({ 'secretName! shareName!': text, readOnly: flag }),
  cephfs: object({ 'monitors!': texts, 'path secretFile user': text, readOnly: flag, secretRef: reference }),
  cinder: object({ ...guardedDisk, 'volumeID!': text }),
  fc: object({ ...disk, lun: integer, 'targetWWNs wwids': texts }),
  flexVolume: object({ ...guardedDisk, 'driver!': text, options: textMap }),
  flocker: object({ 'datasetName datasetUUID': text }),
  gcePersistentDisk: object({ ...disk, 'pdName!': text, partition: integer }),
  gitRepo: object({ 'directory repository! revision': text }),
  glusterfs: object({ 'endpoints! path!': text, readOnly: flag }),
  iscsi: object({
    ...guardedDisk,
    'initiatorName iqn! iscsiInterface targetPortal!': text,
    'chapAuthDiscovery chapAuthSession': flag,
    'lun!': integer,
    portals: texts,
  }),
  photonPersistentDisk: object({ 'fsType pdID!': text }),
  portworxVolume: object({ ...disk, 'volumeID!': text }),
  quobyte: object({ 'group registry! tenant user volume!': text, readOnly: flag }),
  rbd: object({ ...guardedDisk, 'image! keyring pool user': text, 'monitors!': texts }),
  scaleIO: object({
    ...disk,
    'gateway! protectionDomain storageMode storagePool system! volumeName': text,
    'secretRef!': reference,
    sslEnabled: flag,
  }),
  storageos: object({ ...guardedDisk, 'volumeName volumeNamespace': text }),
  vsphereVolume: object({ 'fsType storagePolicyID storagePolicyName volumePath!': text }),
});
