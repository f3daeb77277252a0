coding:
  gpu: {enabled: true}
  runtimeClassName: nvidia
  resources:
    limits: {memory: 8Gi}
  nodeSelector: {nvidia.com/gpu.present: "true"}
  tolerations:
    - {key: dedicated, value: inference, effect: NoSchedule}
