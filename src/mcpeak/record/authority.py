"""A certificate authority for one run. Its key stays in memory, and only the server trusts it."""

from __future__ import annotations

import os
import ssl

import trustme
from cryptography import x509
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, pkcs12

TRUST_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("AWS_CA_BUNDLE", "GIT_SSL_CAINFO", "HTTPLIB2_CA_CERTS", "DENO_CERT"),
)
# The store holds one public certificate, but Java reads none without a password.
_JAVA_PASSWORD = "changeit"


class Authority:
    def __init__(self, folder: str) -> None:
        self._authority = trustme.CA(organization_name="mcpeak")
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._pem = os.path.join(folder, "authority.pem")
        self._store = os.path.join(folder, "authority.p12")
        self._authority.cert_pem.write_to_path(self._pem)
        certificate = x509.load_pem_x509_certificate(self._authority.cert_pem.bytes())
        encryption = BestAvailableEncryption(_JAVA_PASSWORD.encode())
        with open(self._store, "wb") as file:
            entry = pkcs12.PKCS12Certificate(certificate, b"mcpeak")
            file.write(pkcs12.serialize_java_truststore([entry], encryption))

    def trusted_in(self, env: dict[str, str]) -> dict[str, str]:
        java = (
            f'{env.get("JAVA_TOOL_OPTIONS", "")} -Djavax.net.ssl.trustStore="{self._store}" '
            f"-Djavax.net.ssl.trustStorePassword={_JAVA_PASSWORD}"
        )
        return env | dict.fromkeys(TRUST_VARIABLES, self._pem) | {"JAVA_TOOL_OPTIONS": java.strip()}

    def context_for(self, host: str) -> ssl.SSLContext:
        """It answers as `host`, unless the client names another."""
        if host not in self._contexts:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._authority.issue_cert(host).configure_cert(context)
            context.set_alpn_protocols(["http/1.1"])
            context.sni_callback = self._switch
            self._contexts[host] = context
        return self._contexts[host]

    def _switch(self, link: ssl.SSLSocket | ssl.SSLObject, name: str | None, _: object) -> None:
        if name:
            link.context = self.context_for(name)
