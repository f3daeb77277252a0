coding:
  gpu: {enabled: true}
  runtimeClassName: nvidia
  resources:
    requests: {cpu: "4", memory: 11Gi}
    limits: {memory: 11Gi}
  nodeSelector: {nvidia.com/gpu.present: "true"}
  tolerations:
    - {key: dedicated, value: inference, effect: NoSchedule}
