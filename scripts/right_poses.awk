# awk -f right_poses.awk truth.csv poses.csv
# Prints the share of poses with the true reference and mirror, within 5 degrees and 1.5 pixels.
BEGIN { FS = ","; degree = atan2(0, -1) / 180 }
FNR == 1 { next }
{
  # The particle's offset from the box centre.
  angle = $3 * degree
  x = $5 * sin(angle) - $4 * cos(angle)
  y = -$4 * sin(angle) - $5 * cos(angle)
}
NR == FNR { view[$1] = $2 FS $6; true_angle[$1] = angle; true_x[$1] = x; true_y[$1] = y; next }
{
  count++
  right += view[$1] == $2 FS $6 && cos(angle - true_angle[$1]) >= cos(5 * degree) &&
           (x - true_x[$1]) ^ 2 + (y - true_y[$1]) ^ 2 <= 1.5 ^ 2
}
END { printf "Right poses: %.1f%% (%d of %d)\n", 100 * right / count, right, count }
