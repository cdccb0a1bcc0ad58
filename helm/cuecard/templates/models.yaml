{{- if not .Values.models.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "cuecard.metadata" (list . "models") | nindent 2 }}
spec:
  {{- include "cuecard.claim" .Values.models | nindent 2 }}
{{- end }}
