using System;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace MLAgentsTransfer
{
    /// <summary>
    /// Tells the trainer how much of something unwanted the agent has done, for `cost_limit`. It has a sensor only while
    /// a trainer is connected, so the same prefab runs the exported model.
    /// </summary>
    [AddComponentMenu("ML Agents/Cost Sensor")]
    public class CostSensor : SensorComponent
    {
        [Tooltip("The name of this cost in the config's cost_limit, such as Wall hits.")]
        public string CostName = "Cost";

        // The sum is kept here, since the Inspector's check of a model replaces an agent's sensors.
        float m_Unreported;
        bool m_HasComplained;

        /// <summary>Adds to the cost of the agent's last decision. Call it before EndEpisode, as you would AddReward.</summary>
        public void AddCost(float cost)
        {
            // ML-Agents' sensors throw at NaN and infinity. The trainer takes the largest float to mean "not known".
            var isFinite = !float.IsNaN(cost) && !float.IsInfinity(cost);
            m_Unreported = isFinite ? Math.Min(m_Unreported + Math.Max(cost, 0), float.MaxValue) : float.MaxValue;
            if ((cost < 0 || !isFinite) && !m_HasComplained)
            {
                m_HasComplained = true;
                Debug.LogError(
                    $"The cost '{CostName}' was given {cost}. Pass AddCost a finite number of 0 or more, and use " +
                    "AddReward for what is good.", this);
            }
        }

        /// <inheritdoc/>
        public override ISensor[] CreateSensors() =>
            Training.IsOnFor(this) ? new ISensor[] { new Meter(this) } : Array.Empty<ISensor>();

        // Without one such message, the Inspector shows no box to switch the component off.
        void Start() { }

        /// <summary>The Agent updates its sensors once before each decision, and once when an episode ends.</summary>
        class Meter : VectorSensor, ISensor
        {
            readonly CostSensor m_Owner;

            public Meter(CostSensor owner) : base(1, "Cost/" + owner.CostName.Trim()) => m_Owner = owner;

            void ISensor.Update()
            {
                Update();
                AddObservation(m_Owner.m_Unreported);
                m_Owner.m_Unreported = 0;
            }
        }
    }
}
