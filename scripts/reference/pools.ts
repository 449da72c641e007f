import { CACHE_POOL_RESOURCE } from '../../lib/api/cache-pool';
import { COLD_REASONS } from '../../lib/api/cold-reasons';
import { Field } from '../../lib/manifest/field';
import { RETIREMENTS } from '../../controller/pools/volume/retirement';
import { code, table } from './markdown';

export function poolTables(): Record<string, string> {
  const reasons = (heading: string, texts: Record<string, string>) =>
    table(
      ['Reason', heading],
      Object.entries(texts).map(([reason, text]) => [
        code(reason),
        text.replace(/^[a-z](?=[a-z]*[ ,])/, (first) => first.toUpperCase()),
      ]),
    );
  return {
    fields: table(['Field', 'Meaning'], fieldsOf(new Field(CACHE_POOL_RESOURCE.schema.properties['spec']), '')),
    'cold-reasons': reasons('Why the job was cold', COLD_REASONS),
    retirements: reasons('Why the disk goes', RETIREMENTS),
  };
}

function fieldsOf(schema: Field, prefix: string): string[][] {
  const properties = schema.get('properties');
  return Object.keys(properties.value ?? {}).flatMap((name) => {
    const field = properties.get(name);
    const required = schema.get('required').texts.includes(name) ? 'Required. ' : '';
    const values = field.get('enum').texts.map(code).join(', ');
    const meaning = `${required}${values && `One of ${values}. `}${field.get('description').text}`;
    return [[code(prefix + name), meaning], ...fieldsOf(field, `${prefix}${name}.`)];
  });
}
