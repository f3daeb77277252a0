// A real OpenID Connect and OAuth server on loopback. Its sign-in form takes any password for the accounts below.
// usage: node oidc.mjs PORT CLIENTS   (the clients' metadata, as JSON)
import Provider from 'oidc-provider';

const [port, clients] = process.argv.slice(2);
// As Keycloak writes groups and roles. By default they are given through UserInfo, and not in the ID token.
const accounts = {
  coder: { name: 'PRUEBA DOS', groups: ['/codificacion'], realm_access: { roles: ['codificacion'] } },
  outsider: { name: 'PRUEBA TRES', groups: ['/otros/codificacion'], realm_access: { roles: [] } },
};

new Provider(`http://127.0.0.1:${port}`, {
  clients: JSON.parse(clients),
  claims: { openid: ['sub'], profile: ['name', 'groups', 'realm_access'] },
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, ...accounts[id] }) }),
  features: { clientCredentials: { enabled: true }, introspection: { enabled: true } },
  enabledJWA: { clientAuthSigningAlgValues: ['RS384', 'ES384'] },
  pkce: { required: () => true },
}).listen(Number(port), '127.0.0.1');
