# Traefik's routes for compose.yaml.
http:
  routers:
    specbridge:
      rule: PathPrefix(`/`)
      service: specbridge
  services:
    specbridge:
      loadBalancer:
        servers:
          - url: http://replica-1:8787
          - url: http://replica-2:8787
        healthCheck: {path: /readyz, interval: 2s}
        serversTransport: specbridge
  serversTransports:
    specbridge:
      # Shorter than the 75 s for which Specbridge keeps an idle connection.
      forwardingTimeouts: {idleConnTimeout: 60s}
