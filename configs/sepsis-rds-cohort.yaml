# The self-supervised paper's cohort: full-term infants of 1 to 53 days with sepsis, RDS or neither.
# Give it to `init`, then ingest with --infants TABLE, whose columns are infant, diagnosis, age_days and gestation_weeks.
classes: [healthy, sepsis, RDS]
level: infant
cohort:
  merge: {respiratory distress syndrome: RDS, septic: sepsis}
  exclude: ["*"]
  ranges: {age_days: [1, 53], gestation_weeks: [37.2, 50]}
  balance: [infants, clips]
selection: {batch: 5}
