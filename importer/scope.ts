import { Call, call, Constant } from './code';

/** The constants that an app's fleets share. Each is made once. */
export class Scope {
  readonly app = new Constant('app', call('new App'));
  private readonly constants = new Map<string, Constant>();

  chart(namespace: string): Constant {
    return this.once(`chart ${namespace}`, namespace, call('new Chart', this.app, namespace, { namespace }));
  }

  secret(namespace: string, name: string): Constant {
    return this.reference('Secret.fromSecretName', 'secret', namespace, name);
  }

  serviceAccount(namespace: string, name: string): Constant {
    return this.reference('ServiceAccount.fromServiceAccountName', 'account', namespace, name);
  }

  arc(props: object): Constant {
    return this.once(`arc ${JSON.stringify(props)}`, 'arc', call('new ArcController', props));
  }

  /** The id has a colon, which no fleet's name can have. */
  private reference(callee: string, noun: string, namespace: string, name: string): Constant {
    const hint = name.endsWith(noun) ? name : `${name}-${noun}`;
    return this.once(
      `${noun} ${namespace}/${name}`,
      hint,
      call(callee, this.chart(namespace), `${noun}:${name}`, name),
    );
  }

  private once(key: string, hint: string, value: Call): Constant {
    const constant = this.constants.get(key) ?? new Constant(hint, value);
    this.constants.set(key, constant);
    return constant;
  }
}
