# The commands of Kiln's guide to splits (ericflo/kiln, MIT), as it prints them, and those that it only describes.

# upload
curl -sS http://localhost:8420/v1/eval/datasets/upload \
  -F name=support-corrections \
  -F format=sft_chat \
  -F description='Reviewed support corrections' \
  -F file=@support-corrections.jsonl

# list
curl -sS http://localhost:8420/v1/eval/datasets

# manifest
curl -sS http://localhost:8420/v1/eval/datasets/support-corrections

# split
curl -sS \
  http://localhost:8420/v1/eval/datasets/support-corrections/split

# resplit
curl -sS -X PUT \
  http://localhost:8420/v1/eval/datasets/support-corrections/split \
  -H 'content-type: application/json' \
  -d '{"seed":"20260713","train_percent":70,"validation_percent":15}'

# sft
curl -sS -X POST http://localhost:8420/v1/train/sft \
  -H 'content-type: application/json' \
  -d '{
    "dataset": "support-corrections",
    "dataset_split": "train",
    "config": {
      "training_profile": "native_online_lora_v1",
      "output_name": "support-v2",
      "epochs": 3
    }
  }'

# grpo
curl -sS -X POST http://localhost:8420/v1/train/grpo \
  -H 'content-type: application/json' \
  -d '{
    "dataset": "support-preferences",
    "dataset_split": "train",
    "config": {
      "output_name": "support-reward-v2",
      "behavior_policy": "current"
    }
  }'

# preview
curl -sS -X POST \
  http://localhost:8420/v1/eval/datasets/support-corrections/preview \
  -H 'content-type: application/json' \
  -d '{
    "suite_name": "support-holdout",
    "source_split": "holdout",
    "strategy": "final_assistant",
    "head_n": 5
  }'

# synthesize
curl -sS -X POST \
  http://localhost:8420/v1/eval/datasets/support-corrections/synthesize \
  -H 'content-type: application/json' \
  -d '{
    "suite_name": "support-holdout",
    "source_split": "holdout",
    "strategy": "final_assistant",
    "scorer": {"kind":"auto_detect"},
    "force": true
  }'

# upload groups
curl -sS http://localhost:8420/v1/eval/datasets/upload \
  -F name=support-preferences \
  -F format=grpo_groups \
  -F file=@support-preferences.jsonl

# gate
curl -sS -X POST http://localhost:8420/v1/train/sft \
  -H 'content-type: application/json' \
  -d '{
  "dataset": "support-corrections",
  "dataset_split": "train",
  "config": {"output_name":"support-v2"},
  "post_eval": {
    "suite": "support-holdout",
    "data_scope": "held-out",
    "include_baseline": true,
    "min_accuracy": 0.80
  }
}'

# status
curl -sS "http://localhost:8420/v1/train/status/$JOB"

# detail
curl -sS "http://localhost:8420/v1/train/jobs/$JOB"
